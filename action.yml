name: Probatum
description: Judge a pull request with the base's checks, the guard over its tests, and a look at its code
inputs:
  check:
    description: Commands that must pass, one a line. By default those of the base's probatum.yaml, or the one that is detected
    default: ""
  working-directory:
    description: The project's directory in the repository
    default: "."
  require-test:
    description: With true, the change is proven only if a test fails on the old code and passes on the new
    default: "false"
  accept-label:
    description: The label by which someone other than the author accepts a review
    default: probatum-accept
  binary:
    description: A probatum that is installed already. By default a release's own is downloaded, and any other version is built
    default: ""
outputs:
  verdict:
    description: proven, refuted or unproven
    value: ${{ steps.judge.outputs.verdict }}
runs:
  using: composite
  steps:
    - id: sources
      if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/name-build.sh"'
    - if: inputs.binary == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/probatum-build/bin
        key: probatum-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.hash }}
    - id: build
      if: inputs.binary == ''
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/action/build.sh"'
    - id: judge
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BINARY: ${{ inputs.binary }}
        CHECKS: ${{ inputs.check }}
        REQUIRE_TEST: ${{ inputs.require-test }}
        ACCEPT_LABEL: ${{ inputs.accept-label }}
        BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        AUTHOR: ${{ github.event.pull_request.user.login }}
        EVENT_ACTION: ${{ github.event.action }}
        LABEL: ${{ github.event.label.name }}
        SENDER: ${{ github.event.sender.login }}
      run: '"$GITHUB_ACTION_PATH/scripts/action/judge.sh"'
    - if: ${{ !cancelled() && steps.judge.outputs.proof != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.judge.outputs.artifact }}
        path: ${{ steps.judge.outputs.proof }}
