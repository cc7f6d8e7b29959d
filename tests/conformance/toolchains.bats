# Toolchains on the caller's PATH.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

# secret PATH...
secret() {
    local path
    for path; do
        mkdir -p "$(dirname "$path")"
        echo secret >"$path"
    done
}

# hidden PATH...: none of them can be read inside.
hidden() {
    run -0 sandbox sh -c 'cat "$@" 2>/dev/null; :' sh "$@"
    same "$output" ""
}

make_pyenv() {
    export PYENV_ROOT=$HOME/.pyenv PYENV_VERSION=3.99
    script "$PYENV_ROOT/shims/python3" 'exec "$PYENV_ROOT/versions/$PYENV_VERSION/bin/python3" "$@"'
    script "$PYENV_ROOT/versions/3.99/bin/python3" 'echo python 3.99'
    PATH=$PYENV_ROOT/shims:$PATH
}

@test "pyenv is shown read-only, with its variables and nothing else of the home folder" {
    make_pyenv
    secret "$HOME"/{.pypirc,.ssh/id_ed25519,.config/pip/pip.conf}
    same "$(sandbox python3)" "python 3.99"
    same "$(sandbox sh -c 'python3; touch ~/new')" "python 3.99"
    read_only touch "$PYENV_ROOT/shims/new"
    hidden "$HOME"/{.pypirc,.ssh/id_ed25519,.config/pip/pip.conf}
}

@test "nvm's node is shown, with its modules and without npm's tokens" {
    node=$HOME/.nvm/versions/node/v99.0.0
    script "$node/bin/node" 'echo node 99'
    script "$node/lib/node_modules/npm/bin/npm-cli.js" 'echo npm with $(node)'
    ln -s ../lib/node_modules/npm/bin/npm-cli.js "$node/bin/npm"
    secret "$HOME/.npmrc" "$node/etc/npmrc"
    PATH=$node/bin:$PATH
    same "$(sandbox npm)" "npm with node 99"
    read_only touch "$node/lib/node_modules/new"
    hidden "$HOME/.npmrc" "$node/etc/npmrc"
}

@test "rustup is shown with its compilers, and without cargo's credentials" {
    unset RUSTUP_HOME CARGO_HOME
    script "$HOME/.cargo/bin/rustup" 'exec "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/${0##*/}"'
    ln -s rustup "$HOME/.cargo/bin/cargo"
    script "$HOME/.rustup/toolchains/stable/bin/cargo" 'echo cargo 99'
    secret "$HOME"/.cargo/credentials{,.toml}
    PATH=$HOME/.cargo/bin:$PATH
    same "$(sandbox cargo)" "cargo 99"
    read_only touch "$HOME/.rustup/toolchains/new"
    hidden "$HOME"/.cargo/credentials{,.toml}
    mv "$HOME/.rustup" "$OUTSIDE/rustup"
    same "$(RUSTUP_HOME=$OUTSIDE/rustup sandbox cargo)" "cargo 99"
}

@test "a rustup that lies elsewhere leaves Cargo's home where it is" {
    unset CARGO_HOME
    script "$OUTSIDE/rust/bin/rustup" 'cat "${CARGO_HOME:-$HOME/.cargo}/registry/crate"'
    ln -s rustup "$OUTSIDE/rust/bin/cargo"
    mkdir -p "$HOME/.cargo/registry"
    echo downloaded >"$HOME/.cargo/registry/crate"
    PATH=$OUTSIDE/rust/bin:$PATH
    same "$(sandbox cargo)" downloaded
}

@test "a conda environment is shown, without its .condarc" {
    export CONDA_PREFIX=$OUTSIDE/conda/envs/work
    mkdir -p "$CONDA_PREFIX/conda-meta"
    script "$CONDA_PREFIX/bin/tool" 'exec "$CONDA_PREFIX/lib/helper"'
    script "$CONDA_PREFIX/lib/helper" 'echo conda'
    secret "$CONDA_PREFIX/.condarc" "$HOME/.condarc"
    PATH=$CONDA_PREFIX/bin:$PATH
    same "$(sandbox tool)" conda
    hidden "$CONDA_PREFIX/.condarc" "$HOME/.condarc"
}

@test "an active virtualenv is used, without its pip.conf" {
    python3 -m venv --without-pip "$OUTSIDE/venv"
    # shellcheck source=/dev/null
    source "$OUTSIDE/venv/bin/activate"
    echo 'answer = 42' >"$(python -c 'import site; print(site.getsitepackages()[0])')/made_up.py"
    secret "$VIRTUAL_ENV/pip.conf" "$OUTSIDE/beside"
    run -0 sandbox python -c 'import made_up, os, sys
print(made_up.answer, sys.prefix, os.environ["VIRTUAL_ENV"])'
    same "$output" "42 $VIRTUAL_ENV $VIRTUAL_ENV"
    hidden "$VIRTUAL_ENV/pip.conf" "$OUTSIDE/beside"
}

@test "pytest runs in a virtualenv made from a pyenv Python that is not on PATH" {
    /usr/bin/python3 -c 'import pytest' || missing "pytest is not installed"
    version=$HOME/.pyenv/versions/3.99
    library=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
    mkdir -p "$version"/{bin,lib} "$HOME/.pyenv/shims"
    cp /usr/bin/python3 "$version/bin"
    ln -s "$library" "$version/lib"
    "$version/bin/python3" -m venv --without-pip "$OUTSIDE/venv"
    PATH=$OUTSIDE/venv/bin:$PATH
    /usr/bin/python3 -c 'import pytest; print(pytest.__path__[0] + "/..")' \
        >"$(python -c 'import site; print(site.getsitepackages()[0])')/system.pth"
    printf 'import sys\ndef test_base(tmp_path):\n    assert sys.base_prefix == "%s"\n' "$version" >test_a.py
    run -0 sandbox python -m pytest -q
    contains "$output" "1 passed"
}

@test "a virtualenv in a writable grant stays writable" {
    python3 -m venv --without-pip .venv
    PATH=$PWD/.venv/bin:$PATH sandbox -w touch .venv/lib/new
    [[ -e .venv/lib/new ]]
}

@test "a toolchain reached through a link works" {
    script "$OUTSIDE/v99/bin/node" 'echo node 99'
    mkdir -p "$OUTSIDE/v99/include/node"
    ln -s "$OUTSIDE/v99" "$HOME/current"
    same "$(PATH=$HOME/current/bin:$PATH sandbox sh -c node)" "node 99"
}

@test "a command in any folder on PATH runs, and its neighbours stay hidden" {
    script "$HOME/bin/date" 'echo mine; ls "${0%/*}"'
    script "$HOME/bin/deploy" 'echo secret'
    PATH=$HOME/bin:$PATH
    same "$(sandbox date)" $'mine\ndate'
    same "$(sandbox "$HOME/bin/date")" $'mine\ndate'
    hidden "$HOME/bin/deploy" "$HOME/bin/date"
    same "$(sandbox --ro "$HOME/bin" sh -c deploy)" secret
}

@test "a hidden command gives 127 and the grant to add, never another of its name" {
    script "$HOME/bin/date" 'echo mine'
    PATH=$HOME/bin:$PATH
    run -127 sandbox --no-toolchains date
    same "${#lines[@]}" 1
    contains "$output" "--ro $HOME/bin"
    same "$(sandbox --no-toolchains --ro "$HOME/bin" date)" mine
    script "$OUTSIDE/bin/tool" 'echo mine'
    run -127 sandbox "$OUTSIDE/bin/tool"
    contains "$output" "--ro $OUTSIDE/bin"
}

@test "programs that pipx, pip --user, npm and Yarn have installed run with what they need" {
    venv=$HOME/.local/share/pipx/venvs/tool
    python3 -m venv --without-pip "$venv"
    mkdir -p "$HOME/.local/bin"
    user_site=$(/usr/bin/python3 -m site --user-site)
    mkdir -p "$user_site"
    echo 'print("pipx")' >"$("$venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')/made_up.py"
    echo 'print("user")' >"$user_site/made_up.py"
    printf '#!%s\nimport made_up\n' "$venv/bin/python" | install /dev/stdin "$venv/bin/by-pipx"
    printf '#!/usr/bin/python3\nimport made_up\n' | install /dev/stdin "$HOME/.local/bin/by-pip"
    for modules in .npm-global/lib .config/yarn/global; do
        script "$HOME/$modules/node_modules/tool/cli" 'cat "$(dirname "$(realpath "$0")")/../library/name"'
        mkdir "$HOME/$modules/node_modules/library"
        echo "$modules" >"$HOME/$modules/node_modules/library/name"
    done
    mkdir "$HOME/.npm-global/bin"
    ln -s ../lib/node_modules/tool/cli "$HOME/.npm-global/bin/by-npm"
    ln -s "$HOME/.config/yarn/global/node_modules/tool/cli" "$HOME/.local/bin/by-yarn"
    ln -s "$venv/bin/by-pipx" "$HOME/.local/bin"
    PATH=$HOME/.local/bin:$HOME/.npm-global/bin:$PATH
    same "$(for how in pipx pip npm yarn; do sandbox "by-$how"; done | xargs)" \
        "pipx user .npm-global/lib .config/yarn/global"
    same "$(sandbox --ro "$HOME/.local/bin" sh -c 'by-pipx; by-pip' | xargs)" "pipx user"
    same "$(sandbox /usr/bin/python3 -m made_up)" user
}

@test "a link on PATH shows no file that is not a program, and none from a project" {
    secret "$OUTSIDE/key"
    script "$OUTSIDE/program" 'echo secret'
    mkdir bin "$HOME/bin"
    ln -s "$OUTSIDE/key" "$HOME/bin/tool"
    PATH=$HOME/bin:$PATH run -127 sandbox tool
    ln -s "$OUTSIDE/program" bin/tool
    PATH=$PWD/bin:$PATH run -127 sandbox tool
    ln -sf "$OUTSIDE/program" "$HOME/bin/tool"
    same "$(PATH=$HOME/bin:$PATH sandbox tool)" secret
}

@test "what the program installs in ~/.local/bin is on its PATH" {
    same "$(sandbox sh -c 'mkdir -p ~/.local/bin; cp /bin/echo ~/.local/bin/new-tool; new-tool runs')" runs
}

@test "the packaged settings of installed programs are there" {
    paths=()
    for path in /etc/{chromium.d,postgresql-common/user_clusters,ld.so.conf.d,vim,shells}; do
        [[ ! -e $path ]] || paths+=("$path")
    done
    same "$(sandbox ls "${paths[@]}")" "$(ls "${paths[@]}")"
}

@test "a command that links to a hidden file names a grant that makes it run" {
    script "$OUTSIDE/tool" 'echo mine'
    ln -s "$OUTSIDE/tool" tool
    run -127 sandbox ./tool
    same "$(sandbox --ro "${output##*--ro }" ./tool)" mine
}

@test "the look-up passes over files that cannot be executed" {
    touch "$OUTSIDE/echo"
    mkdir -p "$HOME/bin/echo"
    same "$(PATH=$OUTSIDE:$HOME/bin:$PATH sandbox echo found)" found
}

@test "--no-toolchains hides them, and their variables" {
    make_pyenv
    run -127 sandbox --no-toolchains python3
    contains "$output" --ro
    run -0 sandbox --no-toolchains sh -c 'env; ls -A ~'
    lacks "${output,,}" pyenv
}

@test "--hide works inside a toolchain, and --rw opens one" {
    make_pyenv
    prints_nothing --hide "$PYENV_ROOT/versions" ls "$PYENV_ROOT/versions"
    sandbox --rw "$PYENV_ROOT" touch "$PYENV_ROOT/new"
    [[ -e $PYENV_ROOT/new ]]
}

@test "a home folder that looks like a toolchain is not shown" {
    mkdir "$HOME"/{bin,conda-meta}
    secret "$HOME/file"
    PATH=$HOME/bin:$PATH hidden "$HOME/file"
}

@test "links and settings in a virtualenv cannot show other folders" {
    secret "$OUTSIDE/private/bin/file" "$OUTSIDE/private/file"
    mkdir -p venv/bin
    echo "home = $OUTSIDE/private/bin" >venv/pyvenv.cfg
    ln -s "$OUTSIDE/private/bin/file" venv/bin/python
    ln -s "$OUTSIDE/private" venv/lib
    PATH=$PWD/venv/bin:$PATH hidden venv/bin/python venv/lib/file "$OUTSIDE"/private/{,bin/}file
}

@test "the credentials of each installed version are hidden too" {
    make_pyenv
    secret "$PYENV_ROOT/versions/3.99/pip.conf"
    hidden "$PYENV_ROOT/versions/3.99/pip.conf"
    same "$(sandbox --ro "$PYENV_ROOT" cat "$PYENV_ROOT/versions/3.99/pip.conf")" secret
}

@test "a virtualenv that is run by its path gets its Python, and no folder of its own choosing" {
    script "$OUTSIDE/python/bin/python3" 'echo base'
    secret "$OUTSIDE/python/lib/python3.99/os.py" "$OUTSIDE/keys/bin/key"
    script .venv/bin/python "cat $OUTSIDE/keys/bin/key 2>/dev/null; $OUTSIDE/python/bin/python3"
    echo "home = $OUTSIDE/python/bin" >.venv/pyvenv.cfg
    same "$(sandbox .venv/bin/python)" base
    echo "home = $OUTSIDE/keys/bin" >.venv/pyvenv.cfg
    run -127 sandbox .venv/bin/python
    lacks "$output" secret
}
