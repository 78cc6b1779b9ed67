#pragma once

#include <string>

namespace hpcdiag {

// The processes that share one analysis. Both transfers may block until the peer takes part.
class Peers {
 public:
  virtual ~Peers() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual void send(int peer, const std::string& bytes) = 0;
  virtual std::string receive(int peer) = 0;
};

}  // namespace hpcdiag
