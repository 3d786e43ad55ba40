import pytest

# So that an assertion in a helper shows its values too.
pytest.register_assert_rewrite("support")
