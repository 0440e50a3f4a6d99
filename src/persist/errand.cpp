#include "persist/errand.hpp"

#include "os/fault.hpp"

namespace shmq::persist {

Errand::Ticket Errand::ask(bool thorough) const {
  if (thorough) state_->asked_thorough.add(1);
  const Ticket ticket = state_->asked.add(1);
  state_->wanted.ring();
  return ticket;
}

bool Errand::await(Ticket ticket, const os::Deadline& deadline, std::string_view action) const {
  return site_->header().errand_ended.await(deadline, [&] {
    if (state_->done.load() >= ticket) return true;
    site_->check_not_removed();
    if (state_->failed.load() >= ticket) throw system_fault(state_->error_number.load(), action);
    return false;
  });
}

void Errand::serve(const Tenure& tenure, const std::function<void(bool)>& work) const {
  const Ticket ticket = state_->asked.load();
  const std::uint64_t thorough = state_->asked_thorough.load();
  int error_number = 0;
  try {
    work(thorough > state_->done_thorough.load());
  } catch (const std::exception& fault) {
    error_number = error_number_of(fault);
  }
  // Losing the role can look like any fault. If it still holds, any successor is yet to begin.
  if (!tenure.holds()) return;
  if (error_number != 0) {
    state_->error_number.store(error_number);
    state_->failed.raise(ticket);
  } else {
    state_->done_thorough.raise(thorough);
    state_->done.raise(ticket);
  }
  site_->header().errand_ended.ring();
}

}  // namespace shmq::persist
