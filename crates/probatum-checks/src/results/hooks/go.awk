# Turns the events of `go test -json` back into the text that they carry.
!/^\{/ { print; next }
match($0, /"Output":"([^"\\]|\\.)*"/) {
  text = substr($0, RSTART + 10, RLENGTH - 11)
  if (!verbose && text ~ /^(=== [A-Z]+ | *--- PASS: |PASS\\n$)/) next
  gsub(/\\\\/, "\001", text)
  gsub(/\\n/, "\n", text)
  gsub(/\\t/, "\t", text)
  gsub(/\\"/, "\"", text)
  gsub(/\\u003c/, "<", text)
  gsub(/\\u003e/, ">", text)
  gsub(/\\u0026/, "\\&", text)
  gsub(/\001/, "\\", text)
  printf "%s", text
}
