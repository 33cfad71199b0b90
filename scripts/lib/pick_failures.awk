# Reads the output of a tier; prints each failed test's name, and the end of what the first few said.

function flush(    at) {
  for (at = (kept > 25 ? kept - 25 : 0); at < kept && shown <= 3; at++) print "    " said[at]
  kept = is_inside = 0
}

function begin_failure(name) {
  flush()
  print name
  shown++
  is_inside = 1
}

/^ *[0-9]+\/[0-9]+ Test +#[0-9]+: .*\*\*\*/ && !/\*\*\*Skipped/ {
  sub(/^[^:]*: /, ""); sub(/ \.*\*\*\*/, ": "); begin_failure($0); next
}
/^ *(Start +[0-9]+: |[0-9]+\/[0-9]+ Test +#|[0-9]+% tests passed)/ { flush(); is_ctest = 1; next }
/^(FAIL|ERROR): / && !is_ctest { begin_failure($0); next }
/^Ran [0-9]+ tests? in / && !is_ctest { flush() }
is_inside && NF { said[kept++] = substr($0, 1, 200) }

END { flush() }
