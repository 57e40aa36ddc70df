name: GPU memory gate
description: Predicts a spec's GPU memory against the base branch, without a GPU, and fails on a regression.

inputs:
  spec:
    description: The spec's file.
    required: true
  pip:
    description: Arguments for `pip install`, such as `torch` or `-r requirements.txt`. The spec's `python3` then has these, but no package of this checkout.
    default: ""
  args:
    description: More flags for `runner predict`, such as `--strict-diff` or `--allow model=NAME`. They are split at spaces.
    default: ""
  against:
    description: The commit to compare with. The default is the pull request's base, or the branch as it was before a push.
    default: ""
  archive:
    description: The URL or path of a release archive of runner. Without one, runner is built from this action's source, and cached.
    default: ""
  token:
    description: The token for commenting. If it is empty, there is no comment.
    default: ${{ github.token }}

outputs:
  changed:
    description: Whether the diff lists any change, or `unknown` if nothing was compared.
    value: ${{ steps.predict.outputs.changed }}
  results:
    description: The folder with the database and the reports.
    value: ${{ steps.predict.outputs.results }}

runs:
  using: composite
  steps:
    - name: Name the cache
      id: source
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SPEC: ${{ inputs.spec }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        # What a spec builds depends on its kinds, so each spec has a cache of its own.
        digest=$({ echo "$ARCHIVE $SPEC"; find Cargo.* build* src templates -type f -print0 | sort -z | xargs -0 cat; } | sha256sum)
        echo "key=gpu-memory-$RUNNER_OS-$RUNNER_ARCH-${digest:0:16}" >>"$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ runner.temp }}/gpu-memory

    - name: Install runner
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
      run: |
        home=$RUNNER_TEMP/gpu-memory
        mkdir -p "$home"
        if [ -f "$ARCHIVE" ]; then
          tar --extract --gzip --strip-components 1 --directory "$home" --file "$ARCHIVE"
        elif [ -n "$ARCHIVE" ]; then
          curl --fail --silent --show-error --location "$ARCHIVE" | tar --extract --gzip --strip-components 1 --directory "$home"
        elif [ ! -x "$home/bin/runner" ]; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$home"
        fi
        echo "$home/bin" >>"$GITHUB_PATH"

    - name: Install the Python packages
      shell: bash
      env:
        PACKAGES: ${{ inputs.pip }}
      run: |
        read -r -d '' -a packages <<<"$PACKAGES" || true
        if [ "${#packages[@]}" -gt 0 ]; then
          bin=$RUNNER_TEMP/gpu-memory-python/bin
          python3 -m venv "$RUNNER_TEMP/gpu-memory-python"
          "$bin/pip" install --quiet "${packages[@]}"
          echo "$bin" >>"$GITHUB_PATH"
          # With the project itself installed, both sides would run the pull request's code.
          own=$("$bin/pip" inspect | python3 -c '
        import json, pathlib, sys
        for package in json.load(sys.stdin)["installed"]:
            if (package.get("direct_url", {}).get("url", "") + "/").startswith(pathlib.Path.cwd().as_uri() + "/"):
                print(package["metadata"]["name"])')
          for name in $own; do
            "$bin/pip" uninstall --quiet --yes "$name"
            echo "::warning::Only the dependencies of $name are installed. If the script cannot import it, give the model env = { PYTHONPATH = \"src\" }."
          done
        fi

    - name: Find the base
      id: base
      shell: bash
      env:
        AGAINST: ${{ inputs.against }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        BEFORE_PUSH: ${{ github.event.before }}
      run: |
        # A pull request is checked out as a merge, whose first parent is the base. A shallow clone hides it from `HEAD^`.
        parents=$(git cat-file commit HEAD | sed -n '1,/^$/s/^parent //p')
        base=${parents%%$'\n'*}
        if [ -z "$PULL_REQUEST_HEAD" ]; then
          # The first push of a branch has only zeros here.
          [ -z "${BEFORE_PUSH//0/}" ] || base=$BEFORE_PUSH
        elif [ "$(git rev-parse HEAD)" = "$PULL_REQUEST_HEAD" ]; then
          base=$PULL_REQUEST_BASE
        elif [[ $parents != *"$PULL_REQUEST_HEAD"* ]]; then
          echo "::error::The checkout is not the pull request's. Use the event pull_request, and actions/checkout without a ref."
          exit 2
        fi
        base=${AGAINST:-$base}
        if [ -n "$base" ] && ! git rev-parse --verify --quiet --end-of-options "$base^{commit}" >/dev/null; then
          if git fetch --quiet --depth 1 --end-of-options origin "${base#origin/}" 2>/dev/null; then
            base=FETCH_HEAD
          else
            git fetch --quiet --unshallow origin
          fi
        fi
        [ -z "$base" ] || base=$(git rev-parse --verify --end-of-options "$base^{commit}")
        echo "commit=$base" >>"$GITHUB_OUTPUT"

    - name: Predict
      id: predict
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        BASE: ${{ steps.base.outputs.commit }}
        SPEC: ${{ inputs.spec }}
      run: |
        export RUNNER_CACHE_DIR=$RUNNER_TEMP/gpu-memory/cache
        results=$(mktemp --directory --tmpdir="$RUNNER_TEMP")
        read -r -d '' -a flags <<<"$ARGS" || true
        has_base=true
        [ -n "$BASE" ] && git cat-file -e "$BASE:./$(realpath --canonicalize-missing --relative-to . "$SPEC")" 2>/dev/null || has_base=false
        # Without a base, the commit stands in for it, so that the flags of a diff are still accepted.
        $has_base || BASE=HEAD
        status=0
        runner predict "$SPEC" --against "$BASE" --db "$results/gate.db" --format markdown "${flags[@]}" >"$results/comment.md" || status=$?

        changed=unknown
        if [ ! -f "$results/gate.predicted.md" ]; then
          : >"$results/comment.md"
          [ "$status" != 0 ] || status=2
        elif $has_base; then
          runner diff "$results/gate.db" --base 1 --format json >"$results/diff.json" || true
          changed=$(python3 -c 'import json, sys; print("true" if json.load(sys.stdin)["changes"] else "false")' <"$results/diff.json")
        else
          echo "::warning::The base has no $SPEC, so only its thresholds are checked."
          { printf '**Not compared:** the base has no `%s`, so only its thresholds are checked.\n\n' "$SPEC"; cat "$results/gate.predicted.md"; } >"$results/comment.md"
          [[ " ${flags[*]} " != *" --strict-diff "* ]] || [ "$status" -gt 3 ] || status=3
        fi
        cat "$results/comment.md" >>"$GITHUB_STEP_SUMMARY"
        printf '%s\n' "status=$status" "changed=$changed" "results=$results" >>"$GITHUB_OUTPUT"

    # It is saved now, since a job that fails saves no cache at its end.
    - if: steps.cache.outputs.cache-hit != 'true' && steps.predict.outputs.status != '2'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ runner.temp }}/gpu-memory

    - name: Comment
      shell: bash
      env:
        CHANGED: ${{ steps.predict.outputs.changed }}
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        RESULTS: ${{ steps.predict.outputs.results }}
        SPEC: ${{ inputs.spec }}
      run: |
        [ -n "$NUMBER" ] && [ -n "$GH_TOKEN" ] && [ -s "$RESULTS/comment.md" ] || exit 0
        export MARKER="<!-- gpu-memory: $SPEC -->"
        # A comment holds 65,536 characters. The folded details are in the job's summary.
        { echo "$MARKER"; sed '/^## Details$/,$d' "$RESULTS/comment.md"; } >"$RESULTS/body.md"
        issues=repos/$GITHUB_REPOSITORY/issues
        comment() {
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" --jq '.[] | select(.body | startswith(env.MARKER)) | .id') || return
          if [ -n "$earlier" ]; then
            # Even if nothing has changed, so that no comment tells of a regression that is gone.
            gh api --silent --method PATCH "$issues/comments/${earlier%%$'\n'*}" --field "body=@$RESULTS/body.md"
          elif [ "$CHANGED" != false ]; then
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$RESULTS/body.md"
          fi
        }
        comment || echo "::warning::The diff is only in the job's summary. This token cannot comment, as is usual for a fork."

    - name: Pass or fail
      shell: bash
      env:
        STATUS: ${{ steps.predict.outputs.status }}
      run: exit "$STATUS"
