# Imports run one way: proto <- core <- server and client, which never import each other.

package_group(
    name = "server_users",
    packages = [
        "//server/...",
        "//tests/...",
    ],
)

package_group(
    name = "client_users",
    packages = [
        "-//core/...",
        "-//proto/...",
        "-//server/...",
        "//...",
    ],
)
