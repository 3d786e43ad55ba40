"""The examples that memtoll's advice comes from. docs/rules.md says how to add one."""
