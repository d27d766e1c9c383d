"""Files that exist to hold credentials."""

import re
from pathlib import PurePath

_TEMPLATE = re.compile(
    r"[._-](?:example|sample|template|tmpl|dist|defaults?)(?:\.\w+)?$|^(?:example|sample)[._-]|\.pub$"
)
_SOURCE = re.compile(r"\.(?:pyi?|md|rst)$")
_SECRET = re.compile(
    r"""(?x)
    (?:^|/)(?:
        \.env(?:[._-][^/]*)? | [^/]*\.env | \.envrc | \.flaskenv | \.dev\.vars
      | [._]netrc | \.npmrc | \.pypirc | \.pgpass | pgpass\.conf | \.my(?:login)?\.cnf | \.htpasswd | \.git-credentials
      | \.dockercfg | \.s3cfg | \.boto | \.vault[-_](?:token|pass[^/]*) | \.terraformrc | \.databrickscfg | rclone\.conf
      | id_(?:rsa|dsa|ecdsa|ed25519)[^/]* | kubeconfig | kaggle\.json | token\.(?:json|pickle)
      | \.?(?:secrets?|credentials)(?:\.[^/]+)?\.(?:json|ya?ml|toml|ini|txt|cfg|conf|csv|enc)
      | \.secrets? | \.credentials
      | (?:client_secret|service[-_]?account|application_default_credentials)[^/]*\.json
      | [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|ovpn|tfvars|tfstate(?:\.backup)?)
      | \.(?:ssh|gnupg|aws|azure|secrets|password-store)/.+ | \.config/gcloud/.+
      | \.docker/config\.json | \.kube/config | gh/hosts\.yml | huggingface/(?:stored_)?tokens? | \.codex/auth\.json
      | \.(?:gem|cargo)/credentials
    )$"""
)


def is_secret_file(path: PurePath) -> bool:
    """Judged by the path alone. Templates such as `.env.example`, public keys and Python source are not secret."""
    spelt = path.as_posix().lower()
    return bool(_SECRET.search(spelt)) and not _TEMPLATE.search(path.name.lower()) and not _SOURCE.search(spelt)
