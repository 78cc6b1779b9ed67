#include "libprobe/collectors/mpi/checks/checks.hpp"

#include "libprobe/collectors/mpi/checks/arguments.hpp"
#include "libprobe/collectors/mpi/checks/buffers/buffers.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/collectors/mpi/checks/errors.hpp"
#include "libprobe/collectors/mpi/checks/message_order.hpp"
#include "libprobe/collectors/mpi/checks/messages.hpp"
#include "libprobe/collectors/mpi/checks/windows.hpp"

namespace hpcdiag::probe::mpi {

void check_before(const CheckedCall& call) {
  datatypes::find_predefined();
  check_arguments(call);
  follow_arguments_before(call);
  record_sent_type(call);
  windows::before_call(call);
  messages::before_call(call);
  if (call.readable) buffers::before_call(call);
  if (call.readable) datatypes::before_free(call);  // last, since the checks look the datatype up
}

void check_after(const CheckedCall& call, int error) {
  follow_arguments_after(call, error);
  buffers::after_call(call, error);
  if (call.readable && error == 0) datatypes::after_call(call);
  windows::after_call(call, error);
  messages::after_call(call, error);
  if (verifies() && call.readable && error == 0) message_order::after_call(call);
}

bool may_go_unchecked(Arguments arguments) {
  if (windows::must_see_return(arguments.spec)) return false;
  return !verifies() || arguments.spec.is_poll();
}

}  // namespace hpcdiag::probe::mpi
