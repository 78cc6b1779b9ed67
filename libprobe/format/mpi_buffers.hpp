// Where the buffers of MPI calls lie, and the faults of MpiCheck::kBufferInUse.
#pragma once

#include "libprobe/format/code.hpp"
#include "libprobe/format/mpi_types.hpp"

namespace hpcdiag::format {

// Unless its comment says otherwise, a fault's site is the pending operation's, and its other site
// the call in which it was seen. Captures store these, so the list grows at the end.
enum class BufferFault : uint8_t {
  kOverlap,        // the site is the later call, and the other site the pending one
  kOverlapInCall,  // of its send and receive buffers
  kOverlapsItself,
  kChanged,     // a buffer that MPI reads
  kWritten,     // one that MPI writes; the other stack, if there is one, is the instruction
  kRead,        // likewise; or written with the value that it had
  kFreed,       // the other stack freed it
  kOutOfScope,  // the function whose frame held it has returned
  kUnreadable,  // no fault: the kernel does not let the probe read buffers
};

// Why the job may be right all the same.
enum class BufferDoubt : uint8_t {
  kNone,
  kAfterMessage,  // it has heard from another rank since the send, perhaps in reply
  kRequestFreed,
  kSharedHandle,  // an earlier wait, for the same handle, may have been for this operation
  kShortMessage,  // the message may not reach the bytes in question
  kBeforeCall,    // of kFreed: an allocator that the probe does not see may have reused the block
};

// MpiFaultRecord::kind holds both.
constexpr uint16_t buffer_fault_kind(BufferFault fault, BufferDoubt doubt) {
  return static_cast<uint16_t>(static_cast<unsigned>(doubt) << 8 | static_cast<unsigned>(fault));
}
constexpr BufferFault buffer_fault_of(uint16_t kind) {
  return static_cast<BufferFault>(kind & 0xff);
}
constexpr BufferDoubt buffer_doubt_of(uint16_t kind) {
  return static_cast<BufferDoubt>(kind >> 8);
}

// The indexes in MpiFaultRecord::values.
enum BufferValue : size_t {
  kBufferIsWritten,       // by MPI
  kOtherBufferIsWritten,  // in an overlap, as is the next
  kSharedBufferBytes,     // 0 if a buffer has gaps
};

// A predefined member of a struct datatype.
struct MpiMemberRecord {
  static constexpr uint16_t kKind = 176;
  static constexpr uint16_t kVersion = 1;
  int64_t offset;  // from the struct's first byte
  TypeRun run;
};
static_assert(sizeof(MpiMemberRecord) == 16);

// A buffer of one call site. Its place is that of its lowest byte, and its sizes are those of the
// call that reached furthest.
struct MpiBufferRecord {
  static constexpr uint16_t kKind = 175;
  static constexpr uint16_t kVersion = 1;
  enum class Storage : uint8_t { kUnknown, kStatic, kStack, kHeap };
  // Of the elements in a Fortran descriptor.
  enum class Described : uint8_t { kUnknown, kInteger, kLogical, kReal, kComplex };
  enum Flag : uint8_t {
    kIsWritten = 1,
    kMayBeShort = 2,  // a receive, whose message need not fill it
    kIsContiguous = 4,
    kHasAddresses =
        8,  // its datatype has displacements in bytes, which may join separate variables
  };

  uint32_t site;  // kNoIndex while the record is being changed
  uint32_t stack;
  Frame place;     // static: its address. Stack: the return address into the frame that holds it
  int64_t offset;  // stack: from that frame's canonical frame address. Heap: into its block
  uint64_t block_bytes;      // of the heap block
  int64_t lead;              // from the argument to the lowest byte
  uint64_t reach;            // from there to the end of the highest
  uint64_t element_reach;    // the same, for one element
  uint64_t bytes;            // of data
  uint64_t arrived;          // the longest message, plus 1; 0 if none was seen
  uint64_t described_bytes;  // of the array in a descriptor; 0 without one
  Span members;              // of MpiMemberRecord
  uint32_t signature;        // index of MpiSignatureRecord, or kNoIndex
  uint8_t parameter;
  Storage storage;
  uint8_t flags;
  Described described;
  uint32_t described_element_bytes;
  NamedTypeId named;  // kUnknown for a derived datatype
  uint16_t reserved;
};
static_assert(sizeof(MpiBufferRecord) == 104);

}  // namespace hpcdiag::format
