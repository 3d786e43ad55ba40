"""The examples that memtoll's advice comes from. docs/internals/adding-a-rule.md says how to add one."""
