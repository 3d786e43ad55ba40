// Splits the time of pageable copies into the transfer itself, page faults, and waiting for a disk.
#pragma once
#include "reports/common/site_calls.hpp"

namespace memtoll {

enum class Bottleneck : std::uint8_t { staging, faults, disk };

struct PagingTime {
  Bottleneck bottleneck = Bottleneck::staging;  // What sets the copies' speed.
  Ns faults = 0;
  Ns disk = 0;
};

PagingTime paging_time(const RuleInput& input, const SiteCalls& site_calls);

// Adds what is known about an integrated GPU's uploads straight from a mapped file. Other findings stay as they are.
void explain_mapped_file(const RuleInput& input, const SiteCalls& site_calls, Finding& finding);

// The call sites that `pageable-copy` and `demand-paged-copy` divide between them.
std::vector<SiteCalls> large_pageable_copies(const Timeline& timeline);

}  // namespace memtoll
