/* Sends three orders, then receives and acks whatever is ready. */

#include <stdio.h>
#include <string.h>

#include <shmq/shmq.h>

static int send_orders(shmq_queue* queue) {
  shmq_producer* producer;
  int result = shmq_producer_open(queue, NULL, &producer);
  for (int number = 4127; number < 4130 && result == SHMQ_OK; ++number) {
    char order[32];
    snprintf(order, sizeof order, "order %d", number);
    result = shmq_send(producer, order, strlen(order), NULL, NULL);
  }
  shmq_producer_close(producer);
  return result;
}

static int email_orders(shmq_queue* queue) {
  const shmq_consumer_options options = {
      .size = sizeof options, .visibility_timeout = 30 * SHMQ_SECOND, .max_attempts = 5};
  shmq_consumer* consumer;
  shmq_message* message = NULL;
  int result = shmq_consumer_open(queue, "email", &options, &consumer);
  while (result >= 0 && (result = shmq_receive(consumer, 0, &message)) == SHMQ_OK) {
    const int emailed = printf("emailed %.*s\n", (int)message->body.size, message->body.data) > 0;
    result = emailed ? shmq_ack(message) : shmq_nack(message, 10 * SHMQ_SECOND);
  }
  shmq_message_free(message);
  shmq_consumer_close(consumer);
  return result;
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "--version") == 0) {
    printf("c-example %s\n", shmq_version());
    return 0;
  }
  if (argc != 2 || argv[1][0] == '-') {
    const int asked = argc == 2 && strcmp(argv[1], "--help") == 0;
    fputs("Usage: c-example DIR\nExample: c-example emails\n", asked ? stdout : stderr);
    return asked ? 0 : 2;
  }

  shmq_queue* queue;
  const int failed = shmq_queue_open(argv[1], NULL, &queue) < 0 || send_orders(queue) < 0 ||
                     email_orders(queue) < 0;
  if (failed) fprintf(stderr, "c-example: %s\n", shmq_last_error()->text);
  shmq_queue_close(queue);
  return failed;
}
