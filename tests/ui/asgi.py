import asyncio
from concurrent.futures import ThreadPoolExecutor


def run(coroutine):
    """Run it in another thread, since Playwright keeps a loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
