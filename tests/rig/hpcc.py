"""HPC Challenge on four ranks, which works in a folder."""

import re
import shutil
from pathlib import Path


def prepare_hpcc(folder):
    shutil.copy(Path(__file__).resolve().parents[1] / "provider/hpccinf.txt", folder)


def assert_hpcc_verified(case, folder):
    report = (folder / "hpccoutf.txt").read_text()
    for line in ("Success=1", "CommWorldProcs=4", "MPIRandomAccess_Errors=0",
                 "MPIRandomAccess_LCG_Errors=0"):
        case.assertIn(f"\n{line}\n", report)
    case.assertRegex(report, r"\|\|Ax-b\|\|_oo/.* PASSED")
    case.assertNotIn("FAILED", report)
    case.assertEqual(set(re.findall(r"Node\(s\) with error (\d+)", report)), {"0"})
    case.assertLess(float(re.search(r"MPIFFT_maxErr=(.*)", report)[1]), 1e-12)
