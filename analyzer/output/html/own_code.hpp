// Turns the stretches of the host's threads into a few named spans: what each did between its CUDA calls.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll::html {

struct Label {
  std::string name;
  std::string place;
};

struct OwnCode {
  struct Span {
    Ns start = 0;
    Ns end = 0;
    std::uint32_t thread = 0;  // Numbers the threads that queue GPU work. No other thread has spans.
    std::uint32_t label = 0;
  };

  Spool<Span> spans;
  std::vector<Label> labels;
};

OwnCode own_code_of(const Trace& trace);

}  // namespace memtoll::html
