"""Secrets known by their position: in URLs, commands, calls and the credential files of common tools."""

from python_vibe.secrets.candidates import IRREGULAR, looks_secret
from python_vibe.secrets.names import Hint, holds_secret
from python_vibe.secrets.scanner import Rule, Span, compiled, pattern_rule
from python_vibe.secrets.values import is_code, is_example

# One word of a command, quoted or not, and what parts two words in a shell or in a list of arguments.
_WORD = r"""(?:"([^"\n\0]+)"|'([^'\n\0]+)'|((?:(?!\\[nr"])[^\s\0"'`;])+))"""
LIST_GAP = r"""(?:["'\0]?(?:,[ ]?|,?[ ]?\n[ \t\d→]{0,40}(?:-[ ])?)["'\0]?|</string>\s{0,40}<string>|"\)\.arg\(")"""
_GAP = rf"(?:{LIST_GAP}|[ =])"
_FURTHER = r"(?:[^\n|;\s\"'\0]*+(?:[ \t\"'\0]|(?<=[\\,])\n)){1,48}?"
_STRING = r"""(?:"([^"\n\0]+)"|'([^'\n\0]+)')"""
_ACCOUNT = r"""(?:"[^"\n]{0,80}"|'[^'\n]{0,80}'|[\w.]{1,40}), ?"""


def place_rules() -> list[Rule]:
    return [*_url_rules(), *_command_rules(), *_code_rules(), *_file_rules()]


def _is_password(value: str) -> bool:
    return len(value) >= 3 and not is_example(value) and not value.startswith("--")


def _is_token(value: str) -> bool:
    return not is_code(value) and holds_secret(Hint.TOKEN, value, literal=False)


def _url_rules() -> list[Rule]:
    # People leave @, / and # unescaped in passwords, so the last @ before a host ends one, unless a port came first.
    password = (
        r"(?!\d{1,5}[/?,])([^\s\0\"'`]{1,200}?)@(?=[\w.${}\[\]:,%-]*(?:[/?\s\0\"'`)>;\\]|$))(?![^\s\0/\"']{0,60}@)"
    )
    cue = r"://[\w.%+@-]{0,40}:(?:[?,]|\d{0,5}[^\s\0\d/?,\"'`)]|\d{6})"
    return [
        pattern_rule("url-password", cue, rf"://[\w.%+@-]*:{password}", _is_password),
        pattern_rule("url-password", r"://[\w-]{16}", r"://([\w-]{16,})(?::(?:x-oauth-basic)?)?@", _is_token),
        pattern_rule("url-password", r"\boracle:(?:thin|oci):", r"oracle:\w+:\w+/([^\s\0\"']+)@", _is_password),
        Rule("url-password", r"@(?:tcp|unix)\(", _read_go_address),
        pattern_rule(
            "query-string", r"[?&](?:key|code|appid|Signature)=[\w%+/-]{8}", r".\w+=([\w%+/.~=-]{16,})", _is_token
        ),
        pattern_rule(
            "auth-header", r"\b(?:[Bb]earer|BEARER|Basic) [\w.~+/-]{10}", r"\w+ ([\w.~+/|:-]*[\w+/-]=*)", _is_token
        ),
    ]


def _read_go_address(text: str, at: int) -> list[Span]:
    account = compiled(r"\w:([^\s\0\"'`]+)\Z").search(text, max(at - 100, 0), at)
    return [account.span(1)] if account and _is_password(account[1]) else []


def _command_rules() -> list[Rule]:
    def flag(commands: str, rest: str) -> Rule:
        return pattern_rule("command-flag", rf"\b(?:{commands})[ \"'\0]", rf"[\w-]+{rest}", _is_password)

    def after(cue: str, command: str, value: str) -> Rule:
        """For a common command, the cue is its rarer flag."""
        rule = pattern_rule("command-flag", cue, value, _is_password)
        earlier = rf"\b(?:{command})[ \"'\0](?:[^\n|;]|(?<=[\\,])\n)*\Z"
        return rule._replace(
            read=lambda text, at: (
                rule.read(text, at) if compiled(earlier).search(text, max(at - 600, 0), at + 1) else []
            )
        )

    registries = "docker|podman|helm|az|oc|cf|oras"
    user_flag = r"[ \"'\0]-(?:[sSkLfiv]{0,3}[uU]|-user|-proxy-user|-auth|a)"
    account = r"""(?:"[^\s:"]*:([^"\n\0]+)"|'[^\s:']*:([^'\n\0]+)'|[\w.@+-]*:((?:(?!\\[nr"])[^\s\0"'`])+))"""
    return [
        flag("mysql|mysqldump|mysqladmin|mariadb|7z|unrar", rf"{_FURTHER}-p{_WORD}"),
        flag("sshpass", rf"{_FURTHER}(?<![a-z]{{3}} )-p{_GAP}?{_WORD}|sshpass -p ?{_WORD}"),
        flag("mongo|mongosh|mongodump|mongorestore|cqlsh|cypher-shell", rf"{_FURTHER}-p{_GAP}{_WORD}"),
        flag(registries, rf"(?: registry)?{_GAP}login{_FURTHER}-p{_GAP}{_WORD}")._replace(
            cue=rf"\b(?:{registries})(?: registry)?(?: |[\"'\0], ?[\"'\0])login"
        ),
        flag("mc", rf" (?:alias set|config host add) \S+ \S+ \S+ {_WORD}")._replace(cue=r"\bmc (?:alias|config) "),
        flag("twine", rf"{_FURTHER}-p{_GAP}{_WORD}"),
        flag("redis-cli|valkey-cli", rf"{_FURTHER}-a{_GAP}{_WORD}"),
        flag("sqlcmd|bcp|zip|unzip|mosquitto_pub|mosquitto_sub|ipmitool", rf"{_FURTHER}-P{_GAP}{_WORD}"),
        flag("ldapsearch|ldapadd|ldapmodify", rf"{_FURTHER}-w{_GAP}{_WORD}"),
        flag("htpasswd", rf" -\w*b\w* \S+ \S+ {_WORD}"),
        flag("smbclient|rpcclient", rf"""{_FURTHER}-U ?["']?[\w.\\/]+%([^\s\0"']+)"""),
        flag("net", rf" user \S+ {_WORD} /add")._replace(cue=r"\bnet user "),
        flag("lftp", r""" -u ["']?[\w.@-]+,([^\s\0"']+)"""),
        flag("sqlplus|expdp|impdp", r"(?: -\w)* \w+/([^\s\0]+)@"),
        flag("rabbitmqctl", rf" (?:add_user|change_password) \S+ {_WORD}"),
        flag("ConvertTo-SecureString", rf"(?: -String)? {_STRING}"),
        flag("ssh-keygen", rf"{_FURTHER}-[NP]{_GAP}{_WORD}"),
        flag("openssl", rf"{_FURTHER}(?:-pass(?:in|out|word)? pass:|-k ){_WORD}"),
        after(
            rf"""{user_flag}(?:[ =]|["'\0], ?["'\0])?["']?[\w.@+${{}}-]{{0,40}}:""",
            "curl|http|https|xh",
            rf"{user_flag}{_GAP}?{account}",
        ),
        flag("wandb|vault", rf" login {_WORD}")._replace(cue=r"\b(?:wandb|vault) login [\w.]{20}"),
        flag("gh", rf" secret set{_FURTHER}(?:-b|--body){_GAP}{_WORD}")._replace(cue=r"\bgh secret set"),
        Rule("command-flag", "--password-stdin|--with-token|sudo -S|chpasswd|secret put", _read_piped),
        Rule("command-flag", rf"""[ "'\0]-[pPwa](?: |["'\0], ?|\n {{0,12}}- )["'\0]?{IRREGULAR}""", _read_short_flag),
        pattern_rule("command-flag", r"--password [a-z]{6}", r"--password ([a-z-]+)(?= -| ?[\n\0]|$)", _is_password),
    ]


def _read_piped(text: str, at: int) -> list[Span]:
    """What `echo` hands to a command that takes a password on its input."""
    echo = compiled(rf"\b(?:echo|printf)(?: -n| ['\"]?%s['\"]?)? {_WORD} ?\|[^\n|]*\Z").search(
        text, max(at - 600, 0), at
    )
    group = echo and echo.lastindex
    return [echo.span(group)] if echo and group and _is_password(echo[group]) else []


def _read_short_flag(text: str, at: int) -> list[Span]:
    """In any other command, a flag that often takes a password counts if its value looks like one."""
    word = compiled(rf".-\w{_GAP}{_WORD}").match(text, at, at + 300)
    group = word and word.lastindex
    if not word or not group or not looks_secret(word[group], digests=word[0][2] in "pP"):
        return []
    on_files = compiled(r"\b(?:mkdir|cp|ls|git|e?grep|rg|rsync|tar|tee|cargo|dotnet)\b[^\n|;&]*\Z")
    return [] if on_files.search(text, max(at - 80, 0), at) else [word.span(group)]


def _code_rules() -> list[Rule]:
    logins = r"(?:auth ?= ?\(|Auth\(|\.login\(|basic_auth\(|PlainCredentials\()"
    sql = "IDENTIFIED (?:BY|WITH) |' identified by |(?:PASSWORD|(?:with|encrypted) password) ['\"]"
    accounts = r"create_(?:super)?user\("
    signers = r"jwt\.(?:encode|decode|sign|verify)\("
    keyed = r"(?:Client|\.login|Fernet|hmac\.new|AES\.new)\(b?[\"']"
    return [
        pattern_rule("login-call", logins, rf"{logins}{_ACCOUNT}{_STRING}", _is_password),
        pattern_rule("login-call", accounts, rf"{accounts}{_ACCOUNT}{_ACCOUNT}{_STRING}", _is_password),
        pattern_rule("signing-key", signers, rf"{signers}(?:\{{[^{{}}\n]*\}}|[\w.]+), ?b?{_STRING}", _is_password),
        pattern_rule("signing-key", rf"{keyed}[\w+/-]{{8}}", rf"{keyed}([\w+/.=-]{{16,}})[\"']", _is_token),
        pattern_rule(
            "sql-password",
            r"\b(?:crypt|hashpw|(?:make|set|hash)_password)\(b?[\"']",
            rf"\w+\(b?{_STRING}",
            looks_secret,
        ),
        pattern_rule("sql-password", "SET PASSWORD ", rf"[^=\n]{{1,80}}= ?(?:PASSWORD\()?{_STRING}", _is_password),
        pattern_rule("sql-password", sql, rf".[\w ]{{1,70}}?{_STRING}", _is_password),
    ]


def _file_rules() -> list[Rule]:
    line_end = r"(?=[\s\0]|$)"
    in_fours = r"[a-z]{4} [a-z]{4} [a-z]{4} [a-z]{4}"
    return [
        # Mail providers show an application's password in groups, and people paste it so.
        pattern_rule("assignment", rf"(?:PASSWORD|_PASS)={in_fours}", rf"\w+=({in_fours})(?=[\n\0]|$)"),
        pattern_rule(
            "netrc",
            r"\blogin [^\s\0]{1,40}\s{1,12}(?:\d|password)",
            r"login \S+\s+(?:\d+[\t→]\s*)?password ([^\s\0]+)(?= ?[\n\0]| account |$)",
            _is_password,
        ),
        pattern_rule(
            "pgpass",
            r":(?:[56]\d\d\d|\*):[\w*-]",
            rf":[\d*]+:[\w*-]+:[A-Za-z_*][\w.*-]*:([^\s\0]+){line_end}",
            _is_password,
        ),
        pattern_rule(
            "device-config",
            r"\b(?:snmp-server community|r[ow]community|(?:secret|password|key) [057]|AUTH) ",
            r"(?:snmp-server community|\w+ [057]|AUTH(?: [a-z]+(?= ))?|\w+) ([^\s\0\"']+)",
            lambda value: looks_secret(value, digests=True),
        ),
        pattern_rule("htpasswd", r":\{S?SHA\}", r":\{S?SHA\}([\w+/]{20,}=*)"),
        pattern_rule("aws", r"\bA[KS]IA[A-Z0-9]{8}", r"\w{20}[^\w/+]{1,8}([A-Za-z0-9/+]{40})(?![\w/+])", _is_token),
    ]
