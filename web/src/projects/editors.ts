/** Links that open a host's file or folder in the person's own editor. */

import { hosts, useRow } from "@/data/tables";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

type Kind = "file" | "folder";

/** Each editor's own kind of link. `ssh` names the machine, where that is not the one that this browser runs on. */
function linksTo(absolute: string, ssh: string, kind: Kind): [string, string][] {
  const path = absolute.split("/").map(encodeURIComponent).join("/");
  const machine = encodeURIComponent(ssh);
  // Without a line number, a remote path is taken for a folder.
  const code = ssh ? `vscode-remote/ssh-remote+${machine}${path}${kind === "file" ? ":1" : ""}` : `file${path}`;
  return [
    ["VS Code", `vscode://${code}`],
    ["Cursor", `cursor://${code}`],
    ["Zed", ssh ? `zed://ssh/${machine}${path}` : `zed://file${path}`],
    ...(ssh ? [] : [["IntelliJ IDEA", `idea://open?file=${path}`] as [string, string]]),
  ];
}

export function useEditorLinks(hostId: string, absolute: string, kind: Kind) {
  const host = useRow(hosts, hostId);
  const ssh = host?.local ? (LOOPBACK.includes(location.hostname) ? "" : location.hostname) : (host?.name ?? "");
  return { ssh, links: linksTo(absolute, ssh, kind) };
}
