from datetime import UTC, datetime

from hypothesis import example, given
from hypothesis import strategies as st

from openharness_client.times import timestamp


@given(st.datetimes())
@example(datetime(2, 1, 1))
def test_a_time_of_any_year_is_rfc_3339(moment):
    whole = moment.replace(microsecond=0)
    assert timestamp(whole.replace(tzinfo=UTC).timestamp() + 0.75) == whole.isoformat() + "Z"
