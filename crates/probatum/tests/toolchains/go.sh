# shellcheck shell=bash
set_up() {
  # Go keeps the usual spellings of the loopback from any proxy.
  go env -w "GOPROXY=${REGISTRY/127.0.0.1/LocalHost}/go" GOSUMDB=off GOFLAGS=-modcacherw
  go mod init calc
  printf 'package calc\n\nimport "example.com/early"\n\nfunc State() string { return early.Name + " broken" }\n' >calc.go
  write calc_test.go <<'END'
package calc

import "testing"

func TestState(t *testing.T) {
	if State() != "early mended" {
		t.Fatal(State())
	}
}
END
  go mod tidy
}
reinstall() { go mod download && go build ./...; }
add() { go get example.com/fresh; }
run_tests() { go mod download && go test ./...; }
