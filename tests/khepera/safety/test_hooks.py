"""Wheels that an asyncio task or a thread pool drives."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest


def speeds_after(robot, sim, program):
    asyncio.run(program())
    sim.wait(0.5)
    return robot.speeds()


def test_a_task_that_drives_and_fails_unawaited_stops_the_wheels(robot, khepera_sim, caplog):
    async def drive():
        robot.set_speed(5, -5)
        raise ZeroDivisionError

    async def program():
        await asyncio.wait([asyncio.create_task(drive())])

    assert speeds_after(robot, khepera_sim, program) == (0, 0)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(("taken_over", "speeds"), [(False, (0, 0)), (True, (-3, 3))])
def test_a_cancelled_task_stops_the_wheels_unless_another_drives_now(robot, khepera_sim, taken_over, speeds):
    async def drive():
        robot.set_speed(5, -5)
        await asyncio.sleep(60)

    async def program():
        task = asyncio.create_task(drive())
        await asyncio.sleep(0)
        task.cancel()
        if taken_over:
            robot.set_speed(-3, 3)
        await asyncio.wait([task])

    assert speeds_after(robot, khepera_sim, program) == pytest.approx(speeds, abs=1)


@pytest.mark.parametrize(("divisor", "speeds"), [(0, (0, 0)), (1, (5, -5))])
def test_a_job_that_drives_stops_the_wheels_if_its_pool_swallows_an_exception(
    robot, khepera_sim, divisor, speeds
):
    def drive():
        robot.set_speed(5, -5)
        return 1 / divisor

    with ThreadPoolExecutor() as pool:
        pool.submit(drive)
        pool.submit(lambda: 1 / 0)  # this one does not drive
    khepera_sim.wait(0.5)
    assert robot.speeds() == pytest.approx(speeds, abs=1)
