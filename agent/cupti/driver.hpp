// Asks the CUDA driver about itself and its GPUs. None of this makes a context.
#pragma once
#include "store/metadata.hpp"

namespace memtoll::agent {

class Driver {
 public:
  // Finds the driver that the process has loaded, and calls nothing in it.
  Driver();

  // Loads the driver without starting it. Returns false if this machine has none.
  static bool load();

  bool has_started() const;

  // Returns false while the driver is still starting. Never call this from a CUPTI callback.
  bool note_facts(Metadata& metadata) const;

 private:
  void note_version(Metadata& metadata) const;
  void note_device(Metadata& metadata, int ordinal) const;

  template <class... Values>
  bool call(const char* name, Values... values) const;

  void* library_;
};

}  // namespace memtoll::agent
