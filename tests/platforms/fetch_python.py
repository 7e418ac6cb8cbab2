"""Unpack conda-forge's Python for any system: fetch_python.py PLATFORM DIRECTORY SPEC..."""

import asyncio
import os
import sys

import rattler
from rattler.package_streaming import download_and_extract

# conda's virtual packages for each target system, which cannot be detected from the host.
VIRTUAL_PACKAGES = {
    "win": {"__win": "10"},
    "osx": {"__osx": "13.3", "__unix": "0"},
    "linux": {"__linux": "5.10", "__glibc": "2.28", "__unix": "0"},
}


async def fetch_packages(platform: str, directory: str, *specs: str) -> None:
    virtual_packages = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in VIRTUAL_PACKAGES[platform.partition("-")[0]].items()
    ]
    records = await rattler.solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=virtual_packages
    )
    # Python is relocatable, and a full installation would need the target system's tools.
    for record in records:
        await download_and_extract(rattler.Client(), record.url, directory, record.sha256)


asyncio.run(fetch_packages(*sys.argv[1:]))
os._exit(0)  # rattler's threads can crash an orderly shutdown of the interpreter
