// Declarations shared by the two halves of the fake CUPTI: activity records and callbacks.
#pragma once
#include "fake.hpp"

namespace fake {

void add_record(const CUpti_Activity& record, bool complete);
void stop_records();
int count_enabled_records();

}  // namespace fake

// Makes the enclosing function return the error that the script has set for it, if any.
#define MAY_REFUSE(suffix) \
  if (const CUptiResult refusal = fake::answer(std::string(__func__) + (suffix))) return refusal
