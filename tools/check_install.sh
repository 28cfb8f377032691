#!/usr/bin/env bash
# Installs the committed package outside the checkout in each way that users do, and runs the demo.
# With "oldest", runs the tests on the lowest versions that pyproject.toml admits instead.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
git clone --quiet "$repo" source
"$repo/.venv/bin/python" -m venv env
pip() { env/bin/pip --quiet --disable-pip-version-check "$@"; }

if [ "${1:-}" = oldest ]; then
  sed -n '/^dependencies/,/^cluster/p' source/pyproject.toml | grep -oE '[A-Za-z_-]+>=[0-9.]+' | sed 's/>=/==/' >oldest.txt
  pip install --constraint oldest.txt './source[studies,cluster]' pytest hypothesis polars duckdb igraph
  env/bin/pytest source/tests "${@:2}"
  exit
fi

"$repo/.venv/bin/python" -m build --outdir dist source >build.log
# Root ignores permissions, so it gives up that power.
as_user=$([ "$(id -u)" != 0 ] || echo setpriv --bounding-set -dac_override)
for package in dist/*.whl dist/*.tar.gz "git+file://$repo"; do
  pip install --constraint source/constraints.txt "$package"
  installed=$(echo env/lib/python*/site-packages/spectral_ssnc)
  test -f "$installed/py.typed"
  test -f "$installed/report/page.html"
  chmod -R a-w "$installed"
  XDG_CACHE_HOME=$scratch/cache $as_user env/bin/ssnc demo --folder "$(mktemp -d -p .)" 2>demo.log | grep Accuracy || { cat demo.log; exit 1; }
  test -z "$(find "$installed" -name '*.nbi')" # the compiled kernels went to the user's cache
  chmod -R u+w "$installed"
  pip uninstall --yes spectral_ssnc
done
