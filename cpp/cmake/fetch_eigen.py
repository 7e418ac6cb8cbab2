"""Unpack the pinned Eigen from conda-forge into the directory given as the only argument."""

import asyncio
import hashlib
import os
import sys
from pathlib import Path

from rattler import Channel, Client, package_streaming

# Eigen is only headers, so this one package serves every system.
PACKAGE = "linux-64/eigen-5.0.1-h19c2612_3.conda"
SHA256 = "e134dba3ad3523573d5902ff1222a4033372089ea31efa99e6adaf0aa18f904a"


async def download_package(url: str) -> bytes:
    return await package_streaming.download_bytes(Client(), url)


def extract_package(package: bytes, prefix: Path) -> None:
    if (actual_hash := hashlib.sha256(package).hexdigest()) != SHA256:
        sys.exit(f"{PACKAGE} has the SHA-256 hash {actual_hash}, not {SHA256}")
    archive = prefix.with_name(Path(PACKAGE).name)
    archive.write_bytes(package)
    package_streaming.extract(archive, prefix)


if __name__ == "__main__":
    extract_package(
        asyncio.run(download_package(Channel("conda-forge").base_url + PACKAGE)), Path(sys.argv[1])
    )
    os._exit(0)  # rattler's threads can crash an orderly shutdown of the interpreter
