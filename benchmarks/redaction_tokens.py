"""Fresh fake credentials in the formats that vendors issue."""

import base64
import json
import re
import string
import textwrap
import uuid
from random import Random

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "c": string.ascii_letters,
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + string.digits,
    "B": string.ascii_uppercase + "234567",
    "d": string.digits,
    "h": "0123456789abcdef",
    "u": string.ascii_letters + string.digits + "-_",
    "b": string.ascii_letters + string.digits + "+/",
    "s": string.ascii_letters + string.digits + "!@#$%^&*()-_=+?~",
}
# `{a36}` is 36 characters of alphabet `a`.
_SHAPES = """
    sk-ant-api03-{u93}AA sk-ant-oat01-{u93}AA sk-ant-admin01-{u93}AA sk-proj-{u74}T3BlbkFJ{u74} sk-{a20}T3BlbkFJ{a20}
    sk-svcacct-{u74}T3BlbkFJ{u74} sk-or-v1-{h64} sk-{h32} sk-lf-{uuid} sk_{h48} hf_{c34} gsk_{a52} xai-{a80} pplx-{a48}
    r8_{a37} csk-{l48} fw_{a24} tgp_v1_{u43} nvapi-{u64} lsv2_pt_{h32}_{h10} pcsk_{a6}_{a63} tvly-dev-{a32} fc-{h32}
    jina_{h32}{a28} pa-{u43} llx-{a48} e2b_{h40} rpa_{U40}{l6} apify_api_{a36} dapi{h32} pnu_{a36} wandb_v1_{a27}_{a49}
    ghp_{a36} gho_{a36} ghu_{a36} ghs_{a36} ghr_{a76} github_pat_11{U7}0{a12}_{a59} glpat-{u20} gldt-{u20} glrt-{u20}
    glptt-{h40} glpat-{u34}.01.{l9} ATATT3xFfGF0{u171}={U8} ATBB{a24}{U8} npm_{a36} pypi-AgEIcHlwaS5vcmc{u150}
    rubygems_{h48} oy2{l43} cio{a32} dckr_pat_{u27} AKCp8{a68} cmVmdGtuOjAx{a52} CCIPAT_{a22}_{h40} bkua_{h40} sqp_{h40}
    sgp_{h16}_{h40} PMAK-{h24}-{h34} AKIA{B16} ASIA{B16} IQoJb3JpZ2luX2Vj{b700} ABSKQmVkcm9ja0FQSUtleS{b100}
    AIzaSy{u33} GOCSPX-{u28} ya29.a0{u160} 1//0{u99} AAAA{u7}:APA91b{u134} {a3}8Q~{u34} {a52}JQQJ99{U2}AC{a24}
    {b76}+ASt{b5}A== LTAI5t{a18} AKID{a32} dop_v1_{h64} doo_v1_{h64} cfut_{a40}{h8} HRKU-AA{u58} fo1_{u43} fm2_{b400}
    vcp_{a56} nfp_{a36} rnd_{a28} pul-{h40} {a14}.atlasv1.{a67} tskey-auth-{a11}CNTRL-{a33} 2{a26}_{d1}{a20} sbp_{h40}
    sb_secret_{u22}_{u8} pscale_pw_{u43} pscale_tkn_{u43} npg_{a12} AVNS_{u19} pat{a14}.{h64} hvs.CAES{u91} hvs.{a24}
    dp.pt.{a43} dp.st.prd.{a43} ops_eyJ{a400} AGE-SECRET-KEY-1{U58} sk_live_51{a97} sk_test_{a24} rk_live_{a99}
    whsec_{a32} sq0atp-{u22} sq0csp-{u43} EAAA{u60} shpat_{h32} shpss_{h32} rzp_live_{a14} access-production-{uuid}
    xoxb-{d13}-{d13}-{a24} xoxp-{d12}-{d12}-{d13}-{h32} xapp-1-A{U10}-{d13}-{h64} xoxe.xoxp-1-{a160} {d10}:AA{u33}
    MTEy{a22}.G{u5}.{u38} SK{h32} SG.{u22}.{u43} key-{h32} {h32}-us{d2} xkeysib-{h64}-{a16} re_{a8}_{a24} EAAG{a180}
    sntrys_eyJ{a140}_{b43} sntryu_{h64} glsa_{a32}_{h8} glc_eyJ{a120} NRAK-{U27} dt0c01.{B24}.{B64} phx_{a47}
    lin_api_{a40} ntn_{d11}{a35} secret_{a43} figd_{u40} pat-na1-{uuid} sl.{u135} CFPAT-{u43} sha256~{u43}
    $2b$12${a53} {jwt} {h32}.{a24}
"""
TOKENS = _SHAPES.split()
ARMOURS = [
    *(f"{kind}PRIVATE KEY" for kind in ("", "RSA ", "EC ", "DSA ", "OPENSSH ", "ENCRYPTED ")),
    "PGP PRIVATE KEY BLOCK",
]


def fill(shape: str, random: Random) -> str:
    def part(match: re.Match[str]) -> str:
        if match[1] == "uuid":
            return str(uuid.UUID(int=random.getrandbits(128), version=4))
        if match[1] == "jwt":
            claims = json.dumps({"sub": fill("{h12}", random), "exp": random.getrandbits(31)})
            parts = (b'{"alg":"HS256","typ":"JWT"}', claims.encode(), random.randbytes(32))
            return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        return "".join(random.choices(ALPHABETS[match[1][0]], k=int(match[1][1:])))

    return re.sub(r"\{(uuid|jwt|[a-zA-Z]\d+)\}", part, shape)


def token(random: Random) -> str:
    return fill(random.choice(TOKENS), random)


def password(random: Random) -> str:
    """As password managers and people make them."""
    word, other = random.sample(["Summer", "Falcon", "Tiger", "Orange", "Marble", "Winter", "Copper", "Violet"], 2)
    shapes = ["{a16}", "{a12}", "{a1}{s16}{a1}", "{s12}{d1}{a1}", "{h32}", "{u32}"]
    shapes += [word + "{d4}!", word + "-{d2}-" + other]
    return fill(random.choice(shapes), random)


def key_lines(random: Random) -> list[str]:
    body = base64.b64encode(random.randbytes(random.choice([48, 121, 399, 1190, 2349]) + random.randrange(48)))
    return textwrap.wrap(body.decode(), random.choice([64, 70]))
