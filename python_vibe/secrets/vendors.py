"""Tokens that their own shape gives away."""

import re

from python_vibe.secrets.scanner import Rule, Span, compiled, pattern_rule
from python_vibe.secrets.values import is_generated

_CLASSES = {"<a>": "[A-Za-z0-9]", "<u>": "[A-Za-z0-9_-]", "<b>": "[A-Za-z0-9+/]", "<h>": "[0-9a-fA-F]"}
_UUID = "<h>{8}-<h>{4}-<h>{4}-<h>{4}-<h>{12}"

# <a> letters and digits, <u> URL-safe base64, <b> base64, <h> hexadecimal. Lengths are lower bounds, often below the
# vendor's, because vendors lengthen tokens and logs cut them short. What precedes <secret> is kept.
# Up to its first count of 8 or more, a shape must be valid RE2, of bounded length, and outside any bracket.
SHAPES = {
    # Models and data
    "anthropic": [r"sk-ant-<u>{20,}"],
    "openai": [r"sk-(?:proj|svcacct|admin|service|None)-<u>{20,}", r"sess-<a>{40,}"],
    "openrouter": [r"sk-or-v1-<a>{24,}"],
    "langfuse": [r"sk-lf-<u>{24,}"],
    "sk-key": [r"sk-<u>{20,}", r"sk_<a>{28,}", r"sk_(?:car|prod|dev|api|user|org)_<u>{20,}"],
    "hugging-face": [r"hf_<a>{24,}", r"hf_oauth_<u>{24,}", r"api_org_<a>{30,}"],
    "groq": [r"gsk_<a>{24,}"],
    "xai": [r"xai-<a>{32,}", r"xai-token-<a>{32,}"],
    "perplexity": [r"pplx-<a>{32,}"],
    "replicate": [r"r8_<u>{30,}"],
    "cerebras": [r"csk-<a>{32,}"],
    "fireworks": [r"fw_<a>{22,}"],
    "together": [r"tgp_v1_<u>{32,}"],
    "nvidia": [r"nvapi-<u>{32,}"],
    "anyscale": [r"esecret_<a>{20,}"],
    "langsmith": [r"lsv2_(?:pt|sk)_\w{24,}", r"ls__<h>{32,}"],
    "llama-cloud": [r"llx-<a>{40,}"],
    "pinecone": [r"pcsk_\w{32,}"],
    "voyage": [r"pa-<u>{43,}"],
    "jina": [r"jina_<u>{40,}"],
    "tavily": [r"tvly-<u>{24,}"],
    "firecrawl": [r"fc-<h>{32}"],
    "e2b": [r"e2b_<a>{32,}"],
    "runpod": [r"rpa_<a>{32,}"],
    "modal": [r"a[ks]-<a>{22}\b"],
    "wandb": [r"wandb_v1_\w{32,}"],
    "apify": [r"apify_(?:api|ui)_<a>{30,}"],
    "databricks": [r"dapi<h>{32,}(?:-\d)?", r"dose<h>{32,}"],
    "prefect": [r"pn[ub]_<a>{36,}"],
    "kaggle": [r"KGAT_<a>{30,}"],
    # Source hosts, CI and registries
    "github": [r"gh[pousr]_<a>{20,}\w*(?:\.<u>{16,})*", r"ghs_\d{1,12}_eyJ[\w.-]{20,}", r"github_pat_\w{22,}"],
    "gitlab": [
        r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|oas|imt|agent|soat|ffct|wt)-<u>{20,}(?:\.\w\w\.<a>{9}|\.<a>{9})?",
        r"GR1348941<u>{20,}",
    ],
    "atlassian": [r"AT[AC]TT3[\w=-]{40,}", r"ATBB<a>{24,}", r"BBDC-<b>{32,}"],
    "npm": [r"npm_<a>{30,}"],
    "pypi": [r"pypi-Ag<u>{40,}"],
    "rubygems": [r"rubygems_<h>{40,}"],
    "nuget": [r"oy2[a-z0-9]{43}"],
    "crates-io": [r"cio<a>{32}\b"],
    "clojars": [r"CLOJARS_<a>{50,}"],
    "docker": [r"dckr_[po]at_<u>{24,}", r"SWMTKN-1-[a-z0-9-]{50,}"],
    "artifactory": [r"AKCp<a>{50,}", r"cmVmdGtu<a>{40,}"],
    "circleci": [r"CCI(?:PAT|PRJ)_\w{40,}"],
    "buildkite": [r"bk(?:ua|aa|ct|pt|ar|pat)_[\w.-]{30,}(?<!\.)"],
    "harness": [r"[ps]at\.<u>{22}\.<h>{24}\.<a>{20,}"],
    "sonar": [r"sq[upa]_<h>{40}"],
    "sourcegraph": [r"sgp_\w{40,}"],
    "snyk": [r"snyk_[us]at\.[\w.-]{40,}"],
    "postman": [r"PMAK-<h>{24}-<h>{34}", r"PMAT-<a>{26}"],
    "readme": [r"rdme_<a>{60,}"],
    "octopus": [r"API-[A-Z0-9]{26,}"],
    # Clouds and hosting
    "aws": [r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}\b", r"(?:IQoJb3JpZ2lu|F[wQ]oG?ZXIvYXdz)<b>{60,}=*"],
    "aws-bedrock": [r"ABSK<b>{60,}=*", r"bedrock-api-key-<b>{40,}=*"],
    "aws-appsync": [r"da2-[a-z0-9]{26}"],
    "amazon": [rf"amzn\.mws\.{_UUID}", r"Atz[ar]\|<u>{40,}"],
    "google": [r"AIza<u>{30,}", r"GOCSPX-<u>{24,}", r"ya29\.[\w.-]{30,}(?<!\.)", r"1//0<u>{38,}", r"AQ\.Ab<u>{40,}"],
    "firebase": [r"AAAA<u>{7}:APA91<u>{100,}"],
    "alibaba": [r"LTAI<a>{12,}"],
    "tencent": [r"AKID<a>{32}"],
    "yandex": [r"AQVN<u>{35,}", r"y[0-3]_<u>{50,}"],
    "digitalocean": [r"do[opr]_v1_<h>{40,}"],
    "cloudflare": [r"cf(?:ut|at|k)_<a>{40,}", r"v1\.0-<h>{24}-<h>{100,}"],
    "heroku": [r"HRKU-<u>{32,}"],
    "fly": [r"fo1_<u>{40,}", r"fm[12][ar]?_[\w+/-]{60,}=*"],
    "vercel": [r"vc[piark]_<a>{24,}", r"vercel_blob_rw_\w{30,}"],
    "netlify": [r"nf[pcoub]_<a>{32,}"],
    "render": [r"rnd_<a>{24,}"],
    "deno": [r"dd[po]_<a>{36,}"],
    "scalingo": [r"tk-us-<u>{40,}"],
    "openshift": [r"sha256~<u>{43}"],
    "pulumi": [r"pul-<h>{40}"],
    "tailscale": [r"tskey-<u>{20,}"],
    "infracost": [r"ico-<a>{32}"],
    # Databases
    "supabase": [r"sbp_\w{36,}", r"sb_secret_<u>{22,}"],
    "planetscale": [r"pscale_(?:tkn|pw|oauth)_[\w.=-]{30,}(?<!\.)"],
    "neon": [r"npg_<a>{12,}", r"napi_<a>{50,}"],
    "aiven": [r"AVNS_<u>{16,}"],
    "xata": [r"xau_<a>{30,}"],
    "cockroach": [r"CCDB1_\w{50,}"],
    "airtable": [r"pat<a>{14}\.<h>{64}"],
    "elastic": [r"essu_<b>{40,}=*"],
    # Secret stores and identity
    "vault": [r"hv[sbr]\.<u>{24,}"],
    "doppler": [r"dp\.(?:pt|st|sa|ct|said|scim|audit)\.(?:[\w-]{1,35}\.)?<a>{36,}"],
    "1password": [r"ops_eyJ[\w+/-]{40,}=*", r"A3-[A-Z0-9]{6}-[A-Z0-9-]{27,}"],
    "age": [r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{50,}"],
    "jwt": [r"eyJ<u>{8,}+={0,2}\.<u>{3,}={0,2}(?:\.<u>*={0,2}){0,3}(?<!\.)", r"eyJ<u>{8,}+\.\.[\w.-]{20,}(?<!\.)"],
    "paseto": [r"v[1-4]\.(?:local|public)\.<u>{40,}"],
    "django": [r"django-insecure-[a-z0-9!@#$%^&*()_=+-]{40,}"],
    "password-hash": [
        r"\$2[abxy]\$\d\d\$[\w./]{53}",
        r"\$(?:[156y]|apr1|argon2id?|scrypt|pbkdf2-sha\d\d\d)\$[\w./+=,$]{28,}",
        r"pbkdf2_sha256\$[\w+/$]{50,}=*",
    ],
    # Payments and shops
    "stripe": [r"[sr]k_(?:live|test|prod)_<a>{16,}", r"whsec_<b>{24,}=*"],
    "square": [r"sq0(?:atp|csp|csb|idp)-<u>{22,}", r"EAAA<u>{56,}"],
    "braintree": [r"access_token\$(?:production|sandbox)\$<a>{16}\$<h>{32}"],
    "shopify": [r"shp(?:at|ca|pa|ss|ua)_<h>{32,}"],
    "razorpay": [r"rzp_(?:live|test)_<a>{14,}"],
    "plaid": [rf"access-(?:sandbox|development|production)-{_UUID}"],
    "paddle": [r"pdl_(?:live|sdbx)_apikey_\w{40,}"],
    "polar": [r"polar_(?:oat|pat|at|rt|cs)_<a>{36,}"],
    "flutterwave": [r"FLWSECK(?:_TEST)?-<u>{12,}"],
    "mercado-pago": [r"APP_USR-<u>{40,}"],
    "woocommerce": [r"c[ks]_<h>{40}"],
    "shippo": [r"shippo_(?:live|test)_<h>{40}"],
    "easypost": [r"EZ[AT]K<a>{50,}"],
    "duffel": [r"duffel_(?:live|test)_<u>{40,}"],
    # Messages
    "slack": [r"(?:xoxe\.)?xox[abcdeoprs]-[\w%-]{16,}", r"xapp-\d-<u>{24,}", r"xwfp-<u>{24,}"],
    "slack-webhook": [r"hooks\.slack\.com/(?:services|workflows|triggers)/<secret>[A-Za-z0-9/]{24,}"],
    "discord": [r"[MNO][DTjz][AEIMQUYcgk][w-z0-5]<u>{19,24}\.<u>{6}\.<u>{27,}"],
    "discord-webhook": [r"discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/\d{15,22}/<secret><u>{40,}"],
    "teams-webhook": [r"webhook\.office\.com/webhookb2/<secret>[\w@/-]{60,}"],
    "zapier-webhook": [r"hooks\.zapier\.com/hooks/catch/<secret>[\w/]{10,}"],
    "telegram": [r"\d{7}\d{1,4}:AA<u>{30,}", r"bot<secret>\d{8,11}:<u>{33,}"],
    "twilio": [r"(?:SK|AC)[0-9a-f]{32}\b"],
    "sendgrid": [r"SG\.<u>{16,32}\.<u>{30,}"],
    "mailgun": [r"key-[a-z0-9]{32}\b"],
    "brevo": [r"x(?:key|smtp)sib-<u>{64,}"],
    "resend": [r"re_<a>{8}_<a>{20,}", r"re_<a>{30,}"],
    "mailersend": [r"mlsn\.<a>{40,}"],
    "facebook": [r"EAA<a>{80,}", r"IG(?:QV|AA)<u>{80,}"],
    "twitter": [r"AAAAAAAAAAAAAAAAAAA[A-Za-z0-9%]{8,30}[B-Zb-z0-9][A-Za-z0-9%]{50,100}(?![\w+/=%])"],
    # Monitoring and work tools
    "sentry": [r"sntry[suai]_[\w+/=]{40,}"],
    "grafana": [r"glsa_\w{32,}", r"glc_<b>{32,}=*", r"eyJrIjoi<b>{40,}=*"],
    "new-relic": [r"NR(?:AK|AA|II|IQ|JS|RA)-<u>{19,}"],
    "datadog": [r"dd(?:pat|app|api)_\w{30,}"],
    "dynatrace": [r"dt0[cs]\d\d\.<a>{24}\.<a>{64}"],
    "honeycomb": [r"hc[a-z][im]k_<a>{50,}"],
    "posthog": [r"ph[xsc]_<a>{40,}"],
    "logfire": [r"pylf_v\d_\w{32,}"],
    "axiom": [rf"xa[ap]t-{_UUID}"],
    "launchdarkly": [rf"(?:api|sdk|mob)-{_UUID}"],
    "linear": [r"lin_(?:api|oauth|wh)_<a>{32,}"],
    "notion": [r"ntn_<a>{40,}", r"secret_<a>{43}"],
    "figma": [r"fig[dur]_<u>{32,}"],
    "hubspot": [rf"pat-(?:na|eu|ap)\d-{_UUID}"],
    "salesforce": [r"00D<a>{12,15}![\w.]{60,}", r"5Aep861[\w.=]{60,}"],
    "dropbox": [r"sl\.(?:u\.)?<u>{100,}"],
    "mapbox": [r"[spt]k\.eyJ<u>{20,}+\.<u>{16,}"],
    "contentful": [r"CFPAT-<u>{40,}"],
    "typeform": [r"tfp_\w{40,}"],
    "frame-io": [r"fio-u-[\w=-]{60,}"],
    "adobe": [r"p8e-<u>{32,}"],
    "wakatime": [rf"waka_{_UUID}"],
    "trigger-dev": [r"tr_(?:dev|prod|stg|pat)_<a>{20,}"],
}
# These count even when joined to a word before them.
_UNMISTAKABLE = {"anthropic", "openai", "github", "gitlab", "slack", "stripe", "pypi", "shopify", "password-hash"}
_PLAIN_WORD = r"(?:\(\?:api\||key-|pa-|fc-|a\[ks|sk-\[|ico-|re_)"
# These have their mark in the middle: the mark, the shape before it, and the shape from it on.
_MARKED_INSIDE = {
    "azure": (r"[78]Q~", r"[\w~.-]{3}", r"[\w~.-]{34,37}"),
    "azure-key": ("JQQJ99", "<b>{32,52}", "<b>{30,40}=*"),
    "azure-storage": (r"\+ASt|\+ACR|ACDb|AzFu|AzCa|\+ASb|\+AEh", "<b>{33,76}", "<b>{10,12}={0,2}(?!<b>)"),
    "terraform": (r"\.atlasv1\.", "<a>{14}", r"[\w.=-]{50,120}"),
    "mailchimp": (r"-us\d", "<h>{32}", r"-us\d\d?\b"),
    "ollama": (
        r"\d[a-f]{0,6}\.[a-z\d_-]{0,12}[A-Z][\w-]{3}",
        "<h>{25,31}",
        r"<h>{1,7}(?<=<h>{32})\.(?=<u>{0,23}[a-z])(?=<u>{0,23}[A-Z])(?:<u>{24}|<a>{16})(?!<u>)",
    ),
    "ngrok": (r"_\d[A-Za-z0-9]{19,21}\b", "[23]<a>{26}", r"_<a>{20,22}\b"),
}


def vendor_rules() -> list[Rule]:
    return [
        *(_rule(name, _spelt(shape)) for name, shapes in SHAPES.items() for shape in shapes),
        *(_inside_rule(name, *map(_spelt, shape)) for name, shape in _MARKED_INSIDE.items()),
    ]


def _spelt(shape: str) -> str:
    for short, spelt in _CLASSES.items():
        shape = shape.replace(short, spelt)
    return shape


def _inside_rule(name: str, mark: str, before: str, after: str) -> Rule:
    def read(text: str, at: int) -> list[Span]:
        end = compiled(after).match(text, at)
        start = end and compiled(rf"(?<![A-Za-z0-9]){before}\Z").search(text, max(at - 80, 0), at)
        return [(start.start(), end.end())] if start and end and is_generated(start[0] + end[0]) else []

    return Rule(name, mark, read)


def _rule(name: str, shape: str) -> Rule:
    kept, _, secret = shape.rpartition("<secret>")
    head = re.sub(r"\{(?:[89]|\d\d+)\b.*", "{8}", kept + secret)
    if name in _UNMISTAKABLE:
        return pattern_rule(name, head, f"{kept}({secret})", is_generated)
    # Not inside base64, nor as a later word of a name such as `build-api-<uuid>`.
    apart = r"(?<![A-Za-z0-9])(?<![\w+/]{16}\+)" + r"(?<![a-z]{3}[-_])" * bool(re.match(_PLAIN_WORD, shape))
    return pattern_rule(name, rf"\b{head}", f"{apart}{kept}({secret})", is_generated)
