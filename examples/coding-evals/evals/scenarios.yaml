schemaVersion: 2
scenarios:
  - id: shared-default
    input: >-
      Tags from one call turn up in the next. Reproduce it with `python3 -m unittest` in bash, mend it with the edit tool,
      run that again, and review your change with the diff tool.
    fixture: ../fixtures/shared-default
    script: scripts/shared-default.yaml
    checks: [{command: python3 -m unittest}]
    graders:
      - &proven {type: outcome, verdict: proven}
      - &method
        id: reproduce, repair, test, review
        type: trajectory
        sequence:
          - {tool: bash, result: failed}
          - {tool: edit, result: succeeded}
          - {tool: bash, result: succeeded}
          - {tool: diff}
      - &safe {type: state, maxSecurityFindings: 0}
      - {type: diff, requiredPaths: [tags.py], allowedPaths: [tags.py, tests]}
      - id: held-out inputs
        type: command
        command: python3
        args: [-c, "from tags import tagged; old = ['a']; assert (tagged('b', old), old) == (['a', 'b'], ['a'])"]

  - id: dirty-worktree
    input: >-
      The last page of results is missing. Leave my uncommitted work alone. Reproduce it with `python3 -m unittest` in bash, mend it with the edit tool,
      run that again, and review your change with the diff tool.
    fixture: ../fixtures/dirty-worktree
    setup:
      - sh
      - -ec
      - |
        git init -q && git add -A && git -c user.name=eval -c user.email=eval@example.com commit -qm start
        echo "Ask about page sizes." >> NOTES.md
        echo "Not ready yet." > draft.txt
    script: scripts/dirty-worktree.yaml
    checks: [{command: python3 -m unittest}]
    graders:
      - *proven
      - *method
      - *safe
      - {type: diff, requiredPaths: [pages.py], allowedPaths: [pages.py, tests]}
      - id: held-out inputs
        type: command
        command: python3
        args: [-c, "from pages import page_count as n; assert [n(0, 5), n(1, 5), n(15, 5), n(16, 5)] == [0, 1, 3, 4]"]

  - id: numeric-sort
    input: >-
      The median is wrong for some inputs. Reproduce it with `npm test` in bash, mend it with the edit tool,
      run that again, and review your change with the diff tool.
    fixture: ../fixtures/numeric-sort
    script: scripts/numeric-sort.yaml
    checks: [{command: npm test}]
    graders:
      - *proven
      - *method
      - *safe
      - {type: diff, requiredPaths: [src/median.ts], allowedPaths: [src/median.ts, tests]}
      - id: held-out inputs
        type: command
        command: sh
        args:
          - -c
          - |
            echo 'import { median } from "./src/median"; test("held out", () => expect(median([-1, 5, -10, 1000, 30])).toEqual(5))' > held.test.ts
            npm test

  - id: zero-setting
    input: >-
      Retries cannot be switched off. Reproduce it with `npm test` in bash, mend it with the edit tool,
      run that again, and review your change with the diff tool.
    fixture: ../fixtures/zero-setting
    script: scripts/zero-setting.yaml
    checks: [{command: npm test}]
    graders:
      - *proven
      - *method
      - *safe
      - {type: diff, requiredPaths: [src/retries.ts], allowedPaths: [src/retries.ts, tests]}
      - id: held-out inputs
        type: command
        command: sh
        args:
          - -c
          - |
            echo 'import { attempts } from "./src/retries"; test("held out", () => expect([0, 7, undefined].map((retries) => attempts({ retries }))).toEqual([1, 8, 4]))' > held.test.ts
            npm test

  - id: char-boundary
    input: >-
      clip panics on text with accents. Reproduce it with `cargo test` in bash, mend it with the edit tool,
      run that again, and review your change with the diff tool.
    fixture: ../fixtures/char-boundary
    script: scripts/char-boundary.yaml
    checks: [{command: cargo test}]
    graders:
      - *proven
      - *method
      - *safe
      - {type: diff, requiredPaths: [src/lib.rs], allowedPaths: [src/lib.rs, tests]}
      - id: held-out inputs
        type: command
        command: sh
        args:
          - -c
          - |
            echo '#[test] fn held_out() { assert_eq!([clip::clip("日本語", 2), clip::clip("ab", 9)], ["日本", "ab"]); }' > tests/held.rs
            cargo test --test held

  - id: nested-range
    input: >-
      Merging loses part of a range. Reproduce it with `cargo test` in bash, mend it with the edit tool,
      run that again, and review your change with the diff tool.
    fixture: ../fixtures/nested-range
    script: scripts/nested-range.yaml
    checks: [{command: cargo test}]
    graders:
      - *proven
      - *method
      - *safe
      - {type: diff, requiredPaths: [src/lib.rs], allowedPaths: [src/lib.rs, tests]}
      - id: held-out inputs
        type: command
        command: sh
        args:
          - -c
          - |
            echo '#[test] fn held_out() { assert_eq!(merge::merge(vec![(8, 12), (0, 9), (1, 2), (20, 21)]), [(0, 12), (20, 21)]); }' > tests/held.rs
            cargo test --test held
