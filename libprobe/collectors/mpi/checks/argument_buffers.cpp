#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/abi/special_buffers.hpp"
#include "libprobe/collectors/mpi/checks/argument_handles.hpp"
#include "libprobe/collectors/mpi/checks/used_buffers.hpp"
#include "libprobe/loader/lookup_scope.hpp"

namespace hpcdiag::probe::mpi {
namespace {

constexpr int64_t kFirstPage = 4096;  // no absolute address is below this
constexpr int64_t kNoAttachedBuffer = -1;

std::atomic<int64_t> attached_bytes{kNoAttachedBuffer};

struct ByteRange {
  Word start = 0;
  Word end = 0;
};

// One of a call's two buffers.
class BufferArguments {
 public:
  BufferArguments(const CheckedCall& call, const BufferParameters& parameters, UsedBuffer used)
      : call_(call), arguments_(call.arguments), parameters_(parameters), used_(used) {}

  bool check() {
    if (used_.blocks == 0 || !parameters_.has_type()) return true;
    const BufferAddress given = buffer_address(arguments_, parameters_.buffer);
    if (used_.may_be_in_place && (given.in_place || !recognizes_in_place(arguments_))) return true;
    if (given.in_place)
      return reject(call_, ArgumentFault::kMisplacedInPlace, {parameters_.buffer});
    address_ = given.address;
    for (const Position array :
         {parameters_.counts, parameters_.displacements, parameters_.types}) {
      if (array != kAbsent && !check_pointer(call_, array)) return false;
    }
    if (parameters_.type != kAbsent) look_up(block_type(arguments_, parameters_, 0));
    if (scatters_result(arguments_.spec)) return check_scattered_result();
    if (!varies()) return check_block(0, count(0));
    for (int block = 0; block < used_.blocks; ++block) {
      if (!check_block(block, count(block))) return false;
    }
    return true;
  }

  // Of a single block, after `check`; 0 if there is none or its datatype is unknown.
  int64_t bytes() const { return count_ * type_.bytes; }

  // The bytes that two checked buffers share, if they are sure to share any; 0 if that is unknown.
  std::optional<int64_t> shared_with(const BufferArguments& other) const {
    if (count_ == 0 || other.count_ == 0 || parameters_.buffer == other.parameters_.buffer ||
        parameters_.types != kAbsent || type_.bytes == 0) {
      return std::nullopt;
    }
    // Derived datatypes and array sections may interleave without touching.
    if (!is_contiguous() || !other.is_contiguous() || arguments_.entry().descriptors) {
      const bool same =
          address_ == other.address_ && handle_ == other.handle_ && !varies() && !other.varies();
      return same ? std::optional<int64_t>(0) : std::nullopt;
    }
    const int blocks = std::min(varies() ? used_.blocks : INT32_MAX,
                                other.varies() ? other.used_.blocks : (varies() ? INT32_MAX : 1));
    for (int block = 0; block < blocks; ++block) {
      const ByteRange own = range(block);
      const ByteRange others = other.range(block);
      const Word start = std::max(own.start, others.start);
      const Word end = std::min(own.end, others.end);
      if (start < end) return end - start;
    }
    return std::nullopt;
  }

 private:
  bool varies() const { return parameters_.displacements != kAbsent; }
  bool is_contiguous() const {
    return type_.state == Datatype::State::kPredefined && type_.extent == type_.bytes;
  }

  // MPI_MESSAGE_NO_PROC is the one message that is valid without having been made.
  bool is_from_proc_null() const {
    const HandleParameter message = arguments_.spec.frees;
    return message &&
           live_handle(message.kind,
                       arguments_.handle_at(message.kind, arguments_.address(message.position))) ==
               nullptr;
  }

  void look_up(Handle handle) {
    handle_ = handle;
    type_ = datatypes::find(handle);
  }

  int64_t count(int block) const { return block_count(arguments_, parameters_, block); }

  int64_t offset(int block) const {
    if (!varies()) return 0;
    return block_displacement(arguments_, parameters_, block) *
           (parameters_.types == kAbsent ? type_.extent : 1);
  }

  // Of that block if the blocks vary, and otherwise of them all.
  ByteRange range(int block) const {
    const Word start = address_ + offset(block);
    return {start, start + (varies() ? count(block) : count_ * used_.blocks) * type_.bytes};
  }

  bool check_scattered_result() {
    const BufferParameters& result = arguments_.spec.receive;
    const format::MpiCommunicatorRecord& comm = call_.communicator->record();
    const bool is_result = parameters_.buffer == result.buffer;
    if (result.counts == kAbsent) {
      const int64_t each = arguments_.count(result.count);
      return check_range(call_, {result.count, each}, 0) &&
             check_block(0, is_result ? each : each * comm.size);
    }
    if (!check_pointer(call_, result.counts)) return false;
    int64_t total = 0;
    for (int rank = 0; rank < comm.size; ++rank) {
      const int64_t each = arguments_.count_in_array(result.counts, rank);
      if (!check_range(call_, {result.counts, each, rank}, 0)) return false;
      if (!is_result || rank == comm.rank) total += each;
    }
    return check_block(0, total);
  }

  // With a count of 0, programs pass any datatype and any address.
  bool check_block(int block, int64_t count) {
    const int64_t element = varies() ? block : kNoElement;
    if (count <= 0)
      return check_range(call_, {varies() ? parameters_.counts : parameters_.count, count, element},
                         0);
    if (parameters_.types != kAbsent) {
      look_up(block_type(arguments_, parameters_, block));
      if (!check_datatype(call_, {parameters_.types, static_cast<int64_t>(handle_), element}, type_,
                          true))
        return false;
    } else if (count_ == 0 &&
               !check_datatype(call_, {parameters_.type, static_cast<int64_t>(handle_)}, type_,
                               true)) {
      return false;
    }
    if (!type_.exists()) type_.bytes = 0;
    count_ = count;
    if (address_ != 0 || type_.bytes == 0 || is_from_proc_null()) return true;
    const int64_t first_byte = offset(block) + type_.true_lower_bound;
    return first_byte < 0 || first_byte >= kFirstPage ||
           reject(call_, ArgumentFault::kNullBuffer, {parameters_.buffer},
                  {count, static_cast<int64_t>(type_.named)});
  }

  const CheckedCall& call_;
  Arguments arguments_;
  const BufferParameters& parameters_;
  UsedBuffer used_;
  Word address_ = 0;
  Handle handle_ = 0;
  Datatype type_;
  int64_t count_ = 0;  // of the latest block that is not empty
};

// From MPI 4.1 on, a communicator or session can have a buffer of its own.
bool has_other_attached_buffers() {
  static std::atomic<int> has{-1};
  const InsideProbe inside;
  if (has < 0) has = job_symbol("PMPI_Comm_attach_buffer") != nullptr ? 1 : 0;
  return has != 0;
}

// Messages that are still in the buffer are not counted, since the probe cannot know of them.
bool check_room_to_buffer(const CheckedCall& call, int64_t bytes) {
  const int64_t room = attached_bytes;
  const int overhead = constants().bsend_overhead;
  if (bytes == 0 || bytes + overhead <= room || has_other_attached_buffers()) return true;
  return reject(call,
                bytes > room ? ArgumentFault::kNoRoomToBuffer : ArgumentFault::kNoRoomForOverhead,
                {kAbsent, bytes}, {room, overhead});
}

}  // namespace

bool check_buffers(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  const UsedBuffers used = used_buffers(call);
  BufferArguments send(call, spec.send, used.send);
  BufferArguments receive(call, spec.receive, used.receive);
  if (!send.check() || !receive.check()) return false;
  if (spec.comparebuf != kAbsent && used.send.blocks != 0 && !check_pointer(call, spec.comparebuf))
    return false;
  if (spec.send_mode == format::SendMode::kBuffered && !spec.is_persistent())
    return check_room_to_buffer(call, send.bytes());
  if (spec.category == CallCategory::kOneSided) return true;
  const std::optional<int64_t> shared = send.shared_with(receive);
  return !shared || reject(call, ArgumentFault::kAliasedBuffers, {spec.receive.buffer}, {*shared});
}

void follow_attached_buffer(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  attached_bytes =
      spec.action == Action::kAttachBuffer ? call.arguments.count(spec.size) : kNoAttachedBuffer;
}

}  // namespace hpcdiag::probe::mpi
