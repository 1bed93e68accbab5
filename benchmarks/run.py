"""Run every benchmark that needs no GPU, one after another. Most need the public data in ../shared/data."""

import subprocess
import sys
from pathlib import Path

NAMES = """screen power calibration covariates network scaling
normal density information operations growth reading commands"""

failed = []
for name in sys.argv[1:] or NAMES.split():
    print(f"\n{name}", flush=True)
    if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=False).returncode:
        failed.append(name)
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
