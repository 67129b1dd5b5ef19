import random

import pytest

from pawlwork.evals.intervals import gain_interval, mean_interval


def attempts(chance, odds, repeats):
    return {str(n): [float(chance.random() < odd) for _ in range(repeats)] for n, odd in enumerate(odds)}


@pytest.mark.parametrize(("cases", "repeats"), [(5, 1), (30, 1), (4, 5), (20, 3)])
def test_noise_is_seldom_called_a_change(cases, repeats):
    chance, alarms = random.Random(1), 0
    for _ in range(200):
        odds = [chance.random() for _ in range(cases)]
        gain = gain_interval(attempts(chance, odds, repeats), attempts(chance, odds, repeats), True)
        alarms += gain.low > 0 or gain.high < 0
    assert alarms <= 14


def test_a_real_loss_is_found_and_repeats_help():
    def is_found(cases, repeats):
        return (
            gain_interval(*({str(n): [value] * repeats for n in range(cases)} for value in (0.0, 1.0)), True).high < 0
        )

    assert [is_found(4, 1), is_found(5, 1), is_found(2, 4)] == [False, True, True]


def test_a_rate_has_wilsons_interval():
    interval = mean_interval({str(n): [float(n < 8)] for n in range(10)}, True)
    assert interval[:3] == pytest.approx((0.8, 0.490, 0.943), abs=0.001)
