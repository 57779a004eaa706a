"""The commands that the shell has at each API level.

The toybox lists follow AOSP's `shell_and_utilities/README.md`, less what Debian's toybox lacks (`awk`, `dd`,
`diff`, `expr`, `gzip`, `tr`, `unzip`) and what needs root or hardware.
"""

TOYBOX_SINCE = {
    23: """basename bzcat cal cat chgrp chmod chown cksum clear cmp comm cp cpio cut date df dirname dos2unix
        du echo egrep env expand fallocate false fgrep find free grep groups head hostname id ionice kill
        killall ln logname ls md5sum mkdir mknod mktemp mount mountpoint mv netstat nice nl nohup od paste
        patch pgrep pidof pkill pmap printenv printf ps pwd readlink realpath renice rm rmdir sed seq setsid
        sha1sum sleep sort split stat strings sync tac tail tar taskset tee time timeout top touch true
        truncate uname uniq unix2dos uptime usleep vmstat wc which whoami xargs yes""",
    24: "base64 flock iorenice tty ulimit xxd",
    26: "chrt file gunzip sha224sum sha256sum sha384sum sha512sum sysctl uudecode uuencode zcat",
    28: "fmt mkfifo",
    29: "getconf iconv install nc netcat nproc unlink uuidgen watch",
    30: "fsync readelf test",
    33: "uclampset",
}

# Scripts in bin/ that answer as Android's own programs do.
SCRIPTS_SINCE = {23: "dumpsys getprop logcat pm run-as", 24: "cmd"}


def toybox_commands(api: int) -> list[str]:
    return _available(TOYBOX_SINCE, api)


def script_commands(api: int) -> list[str]:
    return _available(SCRIPTS_SINCE, api)


def _available(names_since: dict[int, str], api: int) -> list[str]:
    return [name for first_api, names in names_since.items() if first_api <= api for name in names.split()]
