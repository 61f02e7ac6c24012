"""What a URL asks of TLS, against real servers that have it and that lack it."""

import itertools
import socket
import subprocess
from contextlib import closing

import pytest

from sqlmigrate_runner.database.drivers.mysqlurl import TlsMode, read_request
from sqlmigrate_runner.database.url import Url
from sqlmigrate_runner.errors import DatabaseError, UsageError
from tests.support import servers
from tests.support.databases import driver


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """The server's certificate is for 127.0.0.1 alone, and signed by `right`."""
    folder = tmp_path_factory.mktemp("tls")

    def make(name, *more):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        openssl = servers.program("openssl", "openssl")
        subprocess.run([openssl, *command.split(), *files, *more], cwd=folder, check=True, capture_output=True)

    make("right")
    make("wrong")
    make("server", "-CA", "right.pem", "-CAkey", "right.key", "-addext", "subjectAltName=IP:127.0.0.1")
    return folder


class MariaDBWithTls(servers.MariaDB):
    def __init__(self, certificates):
        super().__init__()
        for name in ("server.pem", "server.key"):
            (self.home / name).write_bytes((certificates / name).read_bytes())

    def command(self):
        files = [f"--ssl-cert={self.home}/server.pem", f"--ssl-key={self.home}/server.key"]
        # A second address is a host name that the certificate lacks.
        return [*super().command(), *files, "--bind-address=127.0.0.1,127.0.0.2"]


class MariaDBWithoutTls(servers.MariaDB):
    def command(self):
        return [*super().command(), "--skip-ssl"]


@pytest.fixture(scope="module")
def secure(certificates):
    with MariaDBWithTls(certificates) as server:
        yield server


@pytest.fixture(scope="module")
def plain():
    with MariaDBWithoutTls() as server:
        yield server


@pytest.fixture(params=["MySQLdb", "pymysql"])
def encrypts(request, certificates, monkeypatch):
    """Connects, and tells whether the server sees TLS."""
    driver(request.param)
    monkeypatch.chdir(certificates)

    def connect(server, options, host="127.0.0.1", password=servers.PASSWORD):
        url = f"mysql+{request.param.lower()}://tester:{password}@{host}:{server.port}/mysql?{options}"
        with closing(Url.parse(url).connect()) as connection:
            cursor = connection.cursor()
            cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
            return bool(cursor.fetchone()[1])

    return connect


@pytest.mark.parametrize(
    "options",
    [
        "ssl_mode=REQUIRED",
        "ssl_mode=VERIFY_CA&ssl_ca=right.pem",
        "ssl_mode=VERIFY_IDENTITY",
        "ssl_ca=right.pem",
        "ssl_verify_cert=true&ssl_mode=PREFERRED",
        "ssl_cert=server.pem&ssl_key=server.key",
    ],
)
def test_a_server_without_tls_is_refused_before_the_login(encrypts, plain, options):
    # A login that was sent would be answered with "Access denied".
    with pytest.raises(DatabaseError, match=r"TLS|SSL"):
        encrypts(plain, options, password="wrong")


def test_a_socket_without_tls_is_refused(encrypts, plain):
    with pytest.raises(DatabaseError, match=r"TLS|SSL"):
        encrypts(plain, f"ssl_mode=REQUIRED&unix_socket={plain.home}/socket", "localhost")


def test_preferred_takes_what_the_server_offers(encrypts, plain, secure):
    assert encrypts(secure, "ssl_mode=PREFERRED")
    assert not encrypts(plain, "ssl_mode=PREFERRED")
    assert not encrypts(secure, "ssl_mode=DISABLED")


@pytest.mark.parametrize("options", ["ssl_mode=REQUIRED", "ssl_ca=right.pem", "ssl_mode=VERIFY_CA&ssl_ca=right.pem"])
def test_the_right_server_is_reached_with_tls(encrypts, secure, options):
    assert encrypts(secure, options)


@pytest.mark.parametrize(
    "options",
    [
        "ssl_ca=wrong.pem",
        "ssl_mode=VERIFY_IDENTITY",
        "ssl_mode=REQUIRED&ssl_ca=wrong.pem",
        "ssl_mode=REQUIRED&ssl_verify_cert=true",
        "ssl_verify_identity=true&ssl_mode=REQUIRED",
    ],
)
def test_a_certificate_of_another_authority_is_refused(encrypts, secure, options):
    with pytest.raises(DatabaseError, match=r"(?i)certificate"):
        encrypts(secure, options)


@pytest.mark.parametrize(
    "options", ["ssl_ca=right.pem", "ssl_mode=VERIFY_IDENTITY", "ssl_check_hostname=true&ssl_mode=VERIFY_CA"]
)
def test_another_host_name_is_refused_also_under_the_systems_authorities(encrypts, secure, options, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "right.pem")
    assert encrypts(secure, options)
    with pytest.raises(DatabaseError, match=r"(?i)certificate"):
        encrypts(secure, options, "127.0.0.2")


@pytest.mark.parametrize("setting", ["ssl=0", "skip-ssl", "ssl-verify-server-cert=0", "ssl-ca=right.pem"])
def test_an_option_file_cannot_weaken_the_url(encrypts, secure, tmp_path, setting):
    (tmp_path / "my.cnf").write_text(f"[client]\n{setting}\n")
    for authority, host in (("right", "127.0.0.2"), ("wrong", "127.0.0.1")):
        with pytest.raises((DatabaseError, UsageError), match=r"(?i)certificate|TLS"):
            encrypts(secure, f"ssl_ca={authority}.pem&read_default_file={tmp_path}/my.cnf", host)


def test_the_strictest_option_holds_in_any_order():
    least = {
        "ssl_mode=DISABLED": TlsMode.DISABLED,
        "ssl_cert=c": TlsMode.REQUIRED,
        "ssl_verify_cert=true": TlsMode.VERIFY_CA,
        "ssl_capath=p": TlsMode.VERIFY_CA,
        "ssl_check_hostname=false": TlsMode.DISABLED,
        "ssl_verify_identity=true": TlsMode.VERIFY_IDENTITY,
    }
    for chosen in itertools.combinations(least, 3):
        urls = (f"mysql://h/d?{'&'.join(order)}" for order in itertools.permutations(chosen))
        (mode,) = {read_request(Url.parse(url)).mode for url in urls}
        assert mode >= max(least[option] for option in chosen)


@pytest.mark.parametrize(
    "url",
    [
        "postgres://h/d?sslmode=require&sslmode=disable",
        "postgres://h/d?sslmode=verify-full&requiressl=1",
        "postgres://h/d?sslmode=",
        "postgres://h/d?sslmode=require&sslrootcert=",
        "postgres://h/d?application_name=a?sslmode=require",
        "postgres://h/d&sslmode=require",
        "mysql://h/d?ssl_mode=REQUIRED&ssl-mode=DISABLED",
        "mysql://h/d?ssl_ca=",
        "mssql://h/d?Encrypt=yes&encrypt=no",
        "mssql://h/d?app=a;Encrypt=yes",
        "mssql+pymssql://h/d?encryption",
    ],
)
def test_a_tls_option_is_never_dropped(url):
    with pytest.raises(UsageError, match="TLS option"):
        Url.parse(url)


def test_an_option_beside_an_odbc_string_is_not_dropped():
    driver("pyodbc")
    from sqlmigrate_runner.database.drivers.pyodbc import connection_string

    with pytest.raises(UsageError, match="odbc_connect"):
        connection_string(Url.parse("mssql:///?odbc_connect=DSN%3Da&Encrypt=yes"))


def test_pymssql_is_not_asked_for_encryption_that_it_would_leave_out():
    driver("pymssql")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"mssql+pymssql://u:p@127.0.0.1:{server.getsockname()[1]}/d?encryption=require&tds_version=7.0"
        with pytest.raises(UsageError, match="encryption"):
            Url.parse(f"{url}&login_timeout=1").connect()
