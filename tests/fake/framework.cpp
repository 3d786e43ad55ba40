// Stands in for a compiled module of a Python package. Only its path matters to the tests.
extern "C" int framework_version() { return 1; }
