"""macOS's sandbox-exec. Paths are passed as parameters, so that no file name can alter the profile."""

from pathlib import Path

from python_vibe.safety.sandbox.policy import Policy

_BASE = """\
(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (subpath "/dev/fd"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero"))"""
_SYSTEM = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library/Apple", "/Library/Developer"),
    *("/Library/Frameworks", "/Applications/Xcode.app", "/opt/homebrew/Cellar", "/opt/homebrew/lib"),
    *("/opt/homebrew/opt", "/private/var/db/dyld", "/private/var/db/timezone", "/private/etc/apache2/mime.types"),
)


def wrap(argv: list[str], policy: Policy) -> list[str]:
    rules = [(path.resolve(), "allow file-read*") for path in [*map(Path, _SYSTEM), *policy.readable]]
    rules += [(path, "allow file-read* file-write*") for path in (policy.view, policy.temporary)]
    rules += [(path, "deny file-read* file-write*") for path in policy.hidden]
    # The last rule that matches wins.
    rules.sort(key=lambda rule: len(rule[0].parts))
    lines = [f'({verdict} (subpath (param "P{number}")))' for number, (_, verdict) in enumerate(rules)]
    # Neither folder may itself be swapped for a link.
    lines += [
        f'(deny file-write-unlink (literal (param "P{number}")))'
        for number, (path, _) in enumerate(rules)
        if path in (policy.view, policy.temporary)
    ]
    parameters = [f"-DP{number}={path}" for number, (path, _) in enumerate(rules)]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join([_BASE, *lines]), *parameters, "--", *argv]
