#include <stdio.h>

#include <shmq/shmq.h>

int main(void) {
  shmq_queue* queue = NULL;
  shmq_producer* producer = NULL;
  shmq_consumer* consumer = NULL;
  shmq_message* message = NULL;
  if (shmq_queue_open("q", NULL, &queue) || shmq_producer_open(queue, NULL, &producer) ||
      shmq_send(producer, "hello", 5, NULL, NULL) ||
      shmq_consumer_open(queue, "app", NULL, &consumer) || shmq_receive(consumer, 0, &message)) {
    puts(shmq_last_error()->text);
    return 1;
  }
  printf("%.*s\n", (int)message->body.size, message->body.data);
  shmq_ack(message);
  shmq_message_free(message);
  shmq_consumer_close(consumer);
  shmq_producer_close(producer);
  shmq_queue_close(queue);
  return 0;
}
