"""`tvm-matrix verify`."""

from __future__ import annotations

from functools import partial

from matrix.engines.standby import Standby
from matrix.options import RunOptions
from matrix.verify import session, watching
from matrix.verify.options import VerifyOptions


def verify(asked: VerifyOptions = VerifyOptions(), options: RunOptions = RunOptions()) -> int:
    with Standby() as standby:
        attempt = partial(session.verify, asked, options, standby)
        if not asked.watch:
            return attempt()
        asked.check(options)
        return watching.repeat(attempt, standby.refill, watching.inputs(asked, options), options.out)
