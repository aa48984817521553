import asyncio

from optimizer.measure.repeats import RepeatQueue


def test_a_prompts_repeats_follow_each_other_before_a_new_prompt_starts():
    queue, running, waves = RepeatQueue(2), [], []

    async def run(prompt):
        async with queue.turn(prompt):
            running.append(prompt)
            await asyncio.sleep(0)
            waves.append("".join(sorted(running)))
            await asyncio.sleep(0)
            running.remove(prompt)

    async def all_at_once():
        await asyncio.gather(*map(run, "aaabbbccc"))

    asyncio.run(all_at_once())
    assert waves == ["ab"] * 6 + ["c"] * 3
