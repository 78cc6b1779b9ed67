// The calls that MPI refused.
#pragma once

#include <string_view>

#include "libprobe/format/mpi_log.hpp"

namespace hpcdiag::format {

struct ErrorClass {
  std::string_view name;
  uint8_t in_open_mpi;
  uint8_t in_mpich;
};

// Captures store an index in this table, so it only grows at the end.
inline constexpr auto kErrorClasses = std::to_array<ErrorClass>({
    {"", 0, 0},
    {"MPI_ERR_BUFFER", 1, 1},
    {"MPI_ERR_COUNT", 2, 2},
    {"MPI_ERR_TYPE", 3, 3},
    {"MPI_ERR_TAG", 4, 4},
    {"MPI_ERR_COMM", 5, 5},
    {"MPI_ERR_RANK", 6, 6},
    {"MPI_ERR_REQUEST", 7, 19},
    {"MPI_ERR_ROOT", 8, 7},
    {"MPI_ERR_GROUP", 9, 8},
    {"MPI_ERR_OP", 10, 9},
    {"MPI_ERR_TOPOLOGY", 11, 10},
    {"MPI_ERR_DIMS", 12, 11},
    {"MPI_ERR_ARG", 13, 12},
    {"MPI_ERR_UNKNOWN", 14, 13},
    {"MPI_ERR_TRUNCATE", 15, 14},
    {"MPI_ERR_OTHER", 16, 15},
    {"MPI_ERR_INTERN", 17, 16},
    {"MPI_ERR_IN_STATUS", 18, 17},
    {"MPI_ERR_PENDING", 19, 18},
    {"MPI_ERR_ACCESS", 20, 20},
    {"MPI_ERR_AMODE", 21, 21},
    {"MPI_ERR_ASSERT", 22, 53},
    {"MPI_ERR_BAD_FILE", 23, 22},
    {"MPI_ERR_BASE", 24, 46},
    {"MPI_ERR_CONVERSION", 25, 23},
    {"MPI_ERR_DISP", 26, 52},
    {"MPI_ERR_DUP_DATAREP", 27, 24},
    {"MPI_ERR_FILE_EXISTS", 28, 25},
    {"MPI_ERR_FILE_IN_USE", 29, 26},
    {"MPI_ERR_FILE", 30, 27},
    {"MPI_ERR_INFO_KEY", 31, 29},
    {"MPI_ERR_INFO_NOKEY", 32, 31},
    {"MPI_ERR_INFO_VALUE", 33, 30},
    {"MPI_ERR_INFO", 34, 28},
    {"MPI_ERR_IO", 35, 32},
    {"MPI_ERR_KEYVAL", 36, 48},
    {"MPI_ERR_LOCKTYPE", 37, 47},
    {"MPI_ERR_NAME", 38, 33},
    {"MPI_ERR_NO_MEM", 39, 34},
    {"MPI_ERR_NOT_SAME", 40, 35},
    {"MPI_ERR_NO_SPACE", 41, 36},
    {"MPI_ERR_NO_SUCH_FILE", 42, 37},
    {"MPI_ERR_PORT", 43, 38},
    {"MPI_ERR_QUOTA", 44, 39},
    {"MPI_ERR_READ_ONLY", 45, 40},
    {"MPI_ERR_RMA_CONFLICT", 46, 49},
    {"MPI_ERR_RMA_SYNC", 47, 50},
    {"MPI_ERR_SERVICE", 48, 41},
    {"MPI_ERR_SIZE", 49, 51},
    {"MPI_ERR_SPAWN", 50, 42},
    {"MPI_ERR_UNSUPPORTED_DATAREP", 51, 43},
    {"MPI_ERR_UNSUPPORTED_OPERATION", 52, 44},
    {"MPI_ERR_WIN", 53, 45},
    {"MPI_ERR_RMA_RANGE", 68, 55},
    {"MPI_ERR_RMA_ATTACH", 69, 56},
    {"MPI_ERR_RMA_FLAVOR", 70, 58},
    {"MPI_ERR_RMA_SHARED", 71, 57},
});

// Empty for a class that is not known.
constexpr std::string_view error_class_name(uint32_t index) {
  return kErrorClasses[index < kErrorClasses.size() ? index : 0].name;
}

// One class of error at one call site. All but `count` describes its first occurrence.
struct MpiErrorRecord {
  static constexpr uint16_t kKind = 162;
  static constexpr uint16_t kVersion = 1;
  uint32_t is_fatal;     // 1 if MPI's own handler went on to end the rank
  uint32_t error_class;  // index in kErrorClasses
  uint32_t site;         // kNoIndex if the function is not one that has sites
  uint32_t stack;
  uint64_t count;
  Span function;  // as MPI named it, if there is no site
  Span message;   // MPICH's own words
  Span receives;  // of MpiFailedReceiveRecord: those that the message may have been too long for
  MpiLogRecord call;  // its site is kNoIndex if the call was not logged
};
static_assert(sizeof(MpiErrorRecord) == 112);

struct MpiFailedReceiveRecord {
  static constexpr uint16_t kKind = 163;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint32_t kUnknownRoom = UINT32_MAX;
  MpiOperation receive;
};
static_assert(sizeof(MpiFailedReceiveRecord) == 32);

// The size of a datatype that one site has sent, so that a reader can size the sends in the log.
struct MpiSentTypeRecord {
  static constexpr uint16_t kKind = 164;
  static constexpr uint16_t kVersion = 1;
  uint64_t datatype;  // as MpiLogRecord has it
  uint32_t site;
  uint32_t bytes;  // of the latest datatype with that handle; at most UINT32_MAX
};
static_assert(sizeof(MpiSentTypeRecord) == 16);

}  // namespace hpcdiag::format
