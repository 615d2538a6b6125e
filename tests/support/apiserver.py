"""A real etcd and kube-apiserver on loopback, with RBAC and the project's CRDs. It needs no root.

People sign in as in a company's cluster, with tokens of an OpenID issuer, so a test can make up
any user and groups without a restart.
"""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import trustme
import yaml

from tests.support.issuer import Issuer
from tests.support.kube import Kube, write_kubeconfig
from tests.support.processes import Server, free_port, run
from tests.support.tools import ROOT
from tests.support.waiting import eventually


class ApiServer:
    """`with ApiServer(folder) as server:`, then `server.kube` and `server.kubeconfig` act as its admin.

    `controllers` names those of kube-controller-manager to run as well, such as `["cronjob"]` or
    `["garbagecollector", "namespace"]`. Without them nothing is collected and no Job gets a pod.
    """

    def __init__(
        self,
        folder: Path,
        *,
        crds: bool = True,
        controllers: Sequence[str] = (),
        flags: Sequence[str] = (),
        controller_flags: Sequence[str] = (),
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.token = secrets.token_hex(16)
        self.authority = trustme.CA()
        self.ca_file = folder / "ca.crt"
        self.kubeconfig = self.kubeconfig_with(self.token)
        self.kube = Kube(self.kubeconfig)
        self._crds = crds
        self._controllers = controllers
        self._flags = flags
        self._controller_flags = controller_flags
        self._others: list[Server] = []
        self._api: Server | None = None
        self.issuer = Issuer(self.authority)

    def __enter__(self) -> Self:
        try:
            self._write_credentials()
            self._start_etcd()
            self.start()
            if self._crds:
                self.apply_crds()
            if self._controllers:
                self._start_controllers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for server in self._others:
            server.stop()
        self.issuer.close()
        self.kube.close()

    @property
    def pid(self) -> int:
        """The API server's process, for a test that freezes or measures it."""
        assert self._api is not None
        return self._api.process.pid

    @property
    def etcd_pid(self) -> int:
        return self._others[0].process.pid

    def start(self) -> None:
        self._api = Server(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.pem",
            "--token-auth-file=tokens.csv",
            "--authentication-config=authentication.yaml",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.252.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--feature-gates=SizeBasedListCostEstimate=false",  # needs a newer etcd
            *self._flags,
            log=self.folder / "kube-apiserver.log",
        )
        self._api.wait_until(
            lambda: self.kube.http.get("/readyz").is_success and self.kube.get("Namespace", "default")
        )

    def stop(self) -> None:
        """End the API server as a crash would. Its data and port stay, for `start`."""
        if self._api is not None:
            self._api.stop()
            self._api = None

    def restart(self, *more_flags: str) -> None:
        self.stop()
        self._flags = [*self._flags, *more_flags]
        self.start()

    def apply_crds(self) -> None:
        for path in sorted((ROOT / "crds").glob("*.yaml")):
            for crd in yaml.load_all(path.read_text(), yaml.CSafeLoader):
                self.kube.create(crd)
                kind = crd["spec"]["names"]["kind"]
                eventually(lambda kind=kind: self.kube.list(kind) is not None, what=f"the CRD of {kind}")

    def token_for(self, user: str, groups: Sequence[str] = ()) -> str:
        """A token of that person, who may do nothing until a test binds a role."""
        token = self.issuer.token(user, groups)
        review = {"kind": "TokenReview", "spec": {"token": token}}
        eventually(lambda: self.kube.create(review)["status"]["authenticated"], what="the issuer's keys")
        return token

    def kubeconfig_for(self, user: str, groups: Sequence[str] = (), namespace: str = "default") -> Path:
        return self.kubeconfig_with(self.token_for(user, groups), namespace)

    def kubeconfig_with(self, token: str, namespace: str = "default") -> Path:
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        return write_kubeconfig(path, self.url, self.authority.cert_pem.bytes(), token, namespace)

    def as_user(self, user: str, groups: Sequence[str] = (), namespace: str = "default") -> Kube:
        return Kube(self.kubeconfig_for(user, groups, namespace))

    def as_service_account(self, name: str, namespace: str) -> Kube:
        """A client of that account, which is created if it is missing."""
        if self.kube.find("ServiceAccount", name, namespace) is None:
            self.kube.create({"kind": "ServiceAccount", "metadata": {"name": name}}, namespace)
        return Kube(self.kubeconfig_with(self.kube.service_account_token(name, namespace), namespace))

    def new_namespace(self) -> str:
        name = self.kube.new_namespace()
        if not {"*", "serviceaccount"} & set(self._controllers):
            self.kube.create({"kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
        return name

    def _write_credentials(self) -> None:
        self.authority.cert_pem.write_to_path(self.ca_file)
        certificate = self.authority.issue_cert("127.0.0.1", "localhost")
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        run(
            "openssl",
            "ecparam",
            "-name",
            "prime256v1",
            "-genkey",
            "-noout",
            "-out",
            self.folder / "accounts.key",
        )
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "authentication.yaml").write_text(yaml.safe_dump(self.issuer.configuration()))

    def _start_etcd(self) -> None:
        etcd = Server(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--logger=zap",
            "--log-level=warn",
            log=self.folder / "etcd.log",
        )
        self._others.append(etcd)

    def _start_controllers(self) -> None:
        manager = Server(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(self._controllers)}",
            "--leader-elect=false",
            "--secure-port=0",
            *self._controller_flags,
            log=self.folder / "kube-controller-manager.log",
        )
        self._others.append(manager)
