# The files in examples/, on a real cluster. tests/cluster/run boots the lab for this.
# shellcheck disable=SC2154

load ../helpers
load ../image/images
load cluster

setup_file() {
    [[ ${SBX_LAB-} == 1 ]] || fail "this changes the whole machine: use make check-cluster"
    cd "$BATS_FILE_TMPDIR" || return
    export PATH=$PATH:$SBX_KUBERNETES KUBECONFIG=$PWD/kubeconfig
    start_containerd
    add_image example.org/pause:1 '{"Cmd": ["/bin/sleep", "1d"], "User": "65535:65535"}'
    add_image "$(sed -n 's/^ *image: //p' "$SBX_SOURCE/examples/job.yaml")" '{"Env": ["PATH=/bin"]}'
    start_control_plane
    start_node
    kubectl create -f "$SBX_SOURCE/examples/runtime-class.yaml"
}

has_ended() {
    [[ $(kubectl get job "$1" -o 'jsonpath={.status.conditions[*].type}') =~ Complete|Failed ]]
}

# run_job NAME: reads the Job from stdin, and leaves the sorted logs of its pods in $output.
run_job() {
    kubectl create -f -
    until_true has_ended "$1" || :
    kubectl get events
    kubectl get pods -o 'jsonpath={.items[*].status.containerStatuses}'
    output=$(kubectl logs --selector "job-name=$1" | sort)
    echo "$output"
    same "$(kubectl get job "$1" -o 'jsonpath={.status.completedIndexes}')" 0-3
}

@test "the example Job runs each of its pieces under gVisor" {
    run_job sbx-example <"$SBX_SOURCE/examples/job.yaml"
    same "$(cut -d ' ' -f 2 <<<"$output" | xargs)" "0 1 2 3"
    lacks "$output" "$(uname -r)"
}

@test "the same Job runs on the process tier" {
    run_job plain < <(sed 's/sbx-example/plain/; s/tier: gvisor/tier: process/' \
        "$SBX_SOURCE/examples/job.yaml")
    same "$output" "$(printf "piece %s on kernel $(uname -r)\n" 0 1 2 3)"
}

@test "a pod of the class shows in sbx-ls, takes kubectl exec, and goes when it is deleted" {
    kubectl run box --image "$(sed -n 's/^ *image: //p' "$SBX_SOURCE/examples/job.yaml")" \
        --overrides '{"spec": {"runtimeClassName": "sbx", "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 1}}' -- sleep 1234
    kubectl wait --for condition=Ready --timeout 10m pod/box
    contains "$(sbx-ls -o command)" "sleep 1234"
    same "$(kubectl exec box -- hostname)" box
    kubectl delete pod box
    lacks "$(sbx-ls -o command)" "sleep 1234"
}
