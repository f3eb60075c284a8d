import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_client.wire import quick_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(VALUES, st.booleans())
def test_it_writes_and_reads_what_json_does(value, ensure_ascii):
    text = quick_json.dumps(value, ensure_ascii=ensure_ascii)
    assert text == json.dumps(value, ensure_ascii=ensure_ascii, separators=(",", ":"))
    assert quick_json.loads(text) == value


def test_a_value_that_json_lacks_is_named():
    with pytest.raises(TypeError, match="a set cannot"):
        quick_json.dumps({"ids": {1}})
