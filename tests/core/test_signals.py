import signal
import time

import pytest

from hub_release.core.signals import Stopped, on_stop, stop_now, stop_once


@pytest.mark.parametrize("handle", [stop_now, stop_once])
def test_a_signal_that_arrives_inside_a_finalizer_still_stops(handle, capsys):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(Stopped), on_stop(handle):
        Interrupted()
        for _ in range(500):
            time.sleep(0.01)
    assert capsys.readouterr().err == ""
