name: CLI Engineer verify
description: Shows whether a pull request's change works, with no model and no key.
branding:
  icon: check-circle
  color: green

inputs:
  base:
    description: What to compare with. By default, the target of the pull request or merge queue, or the commit before a push.
    default: ""
  working-directory:
    description: The project's folder in the repository.
    default: .
  check:
    description: Commands that must pass, one a line, in place of the project's own tests and linters.
    default: ""
  require-verified:
    description: Also fail if nothing broke but no test shows that the change works.
    default: "false"
  refactor:
    description: The change is meant to keep the behaviour.
    default: "false"
  sarif-file:
    description: A file to which the findings are also written, for code scanning.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false # the project's tests keep the Python that the workflow gave them

    - name: Install CLI Engineer
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/cli-engineer"
        "$RUNNER_TEMP/cli-engineer/bin/pip" install -q -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, so that a branch's name cannot become a command.
    - name: Verify
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        BASE_OF_THE_QUEUE: ${{ github.event.merge_group.base_sha }}
        BEFORE_THE_PUSH: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        PROJECT: ${{ inputs.working-directory }}
        CHECKS: ${{ inputs.check }}
        REQUIRE_VERIFIED: ${{ inputs.require-verified }}
        REFACTOR: ${{ inputs.refactor }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        # In a container the checkout belongs to another user, and git would refuse to read it.
        settings=${GIT_CONFIG_COUNT:-0}
        export "GIT_CONFIG_KEY_$settings=safe.directory" "GIT_CONFIG_VALUE_$settings=${GITHUB_WORKSPACE:-$PWD}"
        export GIT_CONFIG_COUNT=$((settings + 1))

        # There is always a base. Without one, a lock file that an earlier step has touched could pass for the change.
        if [ -n "$BASE" ]; then
          base=$BASE
        elif [ -n "${GITHUB_BASE_REF:-}" ]; then
          base=origin/$GITHUB_BASE_REF
        elif [ -n "$BASE_OF_THE_QUEUE" ]; then
          base=$BASE_OF_THE_QUEUE
        elif git -C "$PROJECT" cat-file -e "$BEFORE_THE_PUSH^{commit}" 2>/dev/null; then
          base=$BEFORE_THE_PUSH
        elif git -C "$PROJECT" merge-base --is-ancestor HEAD "origin/${DEFAULT_BRANCH:-main}" 2>/dev/null; then
          base=HEAD~1
        else
          base=origin/${DEFAULT_BRANCH:-main}
        fi

        # The tests get what any step of the job has: its variables, its caches, and services on localhost.
        options=(--format=github --workspace="$PROJECT" --base="$base" --no-sandbox --allow-network --pass-env='*')
        while IFS= read -r check; do
          if [ -n "$check" ]; then options+=(--check="$check"); fi
        done <<<"$CHECKS"
        if [ "$REQUIRE_VERIFIED" = true ]; then options+=(--require-verified); fi
        if [ "$REFACTOR" = true ]; then options+=(--refactor); fi
        if [ -n "$SARIF_FILE" ]; then options+=(--sarif="$SARIF_FILE"); fi
        "$RUNNER_TEMP/cli-engineer/bin/cli-engineer" verify "${options[@]}"
