# Ordinary work runs as it does outside.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

@test "Python's locks, pools, threads, socket pairs and asyncio work with the network off" {
    cat >work.py <<'END'
import asyncio, multiprocessing, socket, threading

async def echo():
    server = await asyncio.start_server(lambda _, out: out.write(b"asyncio\n"), "localhost", 0)
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname()[:2])
    print((await reader.readline()).decode().strip())

if __name__ == "__main__":
    with multiprocessing.Lock(), multiprocessing.Pool(2) as pool:
        print(*pool.map(abs, [-1, -2]))
    left, right = socket.socketpair()
    threading.Thread(target=left.send, args=(b"thread",)).start()
    print(right.recv(9).decode())
    asyncio.run(echo())
END
    run -0 sandbox python3 work.py
    same "$output" $'1 2\nthread\nasyncio'
}

@test "a script is a filter in a pipeline" {
    echo 'import sys; sys.stdout.write(sys.stdin.read().upper())' >script.py
    printf 'b\na\n' >input
    same "$(sandbox python3 script.py <input | sort)" $'A\nB'
}

@test "make -j2 compiles a program" {
    need make cc
    echo 'int answer(void); int main(void) { return answer(); }' >main.c
    echo 'int answer(void) { return 42; }' >answer.c
    echo 'main: main.o answer.o' >Makefile
    reported -w -t 10m make -j2
    run -42 ./main
}

@test "node runs children and reads a pipe" {
    need node
    run -0 sandbox node -e 'console.log(require("child_process").execSync("tr a b", {
        input: require("fs").readFileSync(0)}).toString())' < <(echo a)
    same "$output" b
}

@test "shell idioms work" {
    like_plain '$R bash -ec "cat <(echo a); cat <<<b; f=\$(mktemp); flock \$f echo c; rm \$f
        tar -C /usr/bin -c env | tar -t; ps -o comm= \$\$; :"' $'a\nb\nc\nenv\nbash'
}

@test "the time, the time zone and the locale are the caller's" {
    same "$(sandbox date +%Z)" "$(date +%Z)"
    like_plain 'TZ=ABC-3 $R date -d @0 +%H%Z; printf é | LC_ALL=C.UTF-8 $R wc -m' $'03ABC\n1'
    before=$(date +%s)
    now=$(sandbox date +%s)
    ((before - 1 <= now && now <= $(date +%s) + 1))
}
