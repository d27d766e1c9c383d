"""The words for a password and for a key or token in the most used languages, as patterns for `re` and RE2."""

# Stems, so that endings may follow. An underscore also stands for a space, a hyphen or nothing.
_PASSWORDS = {
    "Arabic": "كلمة_المرور كلمة_السر كلمة_مرور الرقم_السري",
    "Bengali": "পাসওয়ার্ড",
    "Chinese": "密码 密碼 口令",
    "Czech": "heslo",
    "Dutch": "wachtwoord",
    "French": "mot_de_passe mots_de_passe mdp",
    "German": "passwort passwört kennwort zugangsdaten",
    "Greek": "κωδικό",
    "Hebrew": "סיסמ",
    "Hindi, Marathi": "पासवर्ड",
    "Hungarian": "jelszó",
    "Indonesian, Malay": "kata_sandi kata_laluan",
    "Japanese": "パスワード パスフレーズ 暗証番号",
    "Korean": "비밀번호 패스워드 암호 비번",
    "Nordic": "lösenord passord adgangskode salasana",
    "Persian, Urdu": "رمز گذرواژه پسورد پاس_ورڈ",
    "Polish": "hasło hasła haslo",
    "Portuguese": "senha palavra_passe",
    "Russian, Ukrainian": "парол",
    "Spanish": "contraseña contrasena clave",
    "Swahili": "nenosiri",
    "Tamil": "கடவுச்சொல்",
    "Telugu": "పాస్వర్డ్ పాస్\u200cవర్డ్",
    "Thai": "รหัสผ่าน",
    "Turkish, Romanian": "şifre sifre parola",
    "Vietnamese": "mật_khẩu mat_khau bí_mật",
}
_KEYS = """
    مفتاح کلید توکن कुंजी टोकन คีย์ ключ токен секрет
    密钥 密鑰 秘钥 金鑰 令牌 凭证 キー トークン シークレット 秘密鍵 토큰 시크릿 API_키 인증_키 비밀_키
    clé jeton schlüssel geheimnis sleutel kunci chiave segreto klucz chave segredo anahtar khóa
"""


def _any_of(stems: list[str]) -> str:
    """Any of the stems in any letter case."""
    # Sorted, so that RE2 shares their first letters. Reversed, so that a stem comes before its own start.
    spelt = sorted({stem.lower() for stem in stems}, reverse=True)
    cased = (
        f"[{letter}{letter.upper()}]" if letter > "~" and letter.islower() else letter for letter in "|".join(spelt)
    )
    return f"(?i:{''.join(cased).replace('_', '[ _-]?')})"


_PASSWORD_STEMS = " ".join(_PASSWORDS.values()).split()
FOREIGN_PASSWORD = _any_of(_PASSWORD_STEMS)
FOREIGN_KEY = _any_of(_KEYS.split())


def foreign_cues() -> list[str]:
    """A cue that starts a word costs the scanner less, but only Latin script that forms no compounds can."""
    stems = [*_PASSWORD_STEMS, *_KEYS.split()]
    apart = [stem for stem in stems if stem[0].isascii() and not stem.endswith(("wort", "woord"))]
    return [rf"\b{_any_of(apart)}", _any_of([stem for stem in stems if stem not in apart])]
