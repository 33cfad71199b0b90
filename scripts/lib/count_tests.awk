# Reads the output of a tier that exited with `status`; prints "PASSED FAILED SKIPPED".
# The last closing line counts, CTest's or a plain one. A tier that prints none is one test.

BEGIN { passed = (status == 0) }

/^[0-9]+% tests passed, [0-9]+ tests failed out of [0-9]+$/ {
  passed = $9 - $4; failed = $4; skipped = 0
}
# CTest lists these after its closing line, and counts the skipped ones as passed.
/^\t *[0-9]+ - .* \(Skipped\)$/ { passed--; skipped++ }
/^\t *[0-9]+ - .* \(Disabled\)$/ { skipped++ }

/^[0-9]+ passed, [0-9]+ failed(, [0-9]+ skipped)?$/ {
  passed = $1; failed = $3; skipped = $5
}

END {
  if (status != 0 && failed == 0) failed = 1
  print passed + 0, failed + 0, skipped + 0
}
