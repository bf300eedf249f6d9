import { ExternalLink } from "lucide-react";
import { DropdownMenu } from "radix-ui";
import { hosts, useRow } from "@/data/tables";
import type { FileAddress } from "@/projects/drafts";
import { useCommands } from "@/shell/commands";
import { IconButton } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { Menu, MenuLabel } from "@/ui/Menu";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** Each editor's own kind of link. `ssh` names the machine, where that is not the one that this browser runs on. */
function linksTo(absolute: string, ssh: string): [string, string][] {
  const path = absolute.split("/").map(encodeURIComponent).join("/");
  const machine = encodeURIComponent(ssh);
  // Without a line number, a remote path is taken for a folder.
  const code = ssh ? `vscode-remote/ssh-remote+${machine}${path}:1` : `file${path}`;
  return [
    ["VS Code", `vscode://${code}`],
    ["Cursor", `cursor://${code}`],
    ["Zed", ssh ? `zed://ssh/${machine}${path}` : `zed://file${path}`],
    ...(ssh ? [] : [["IntelliJ IDEA", `idea://open?file=${path}`] as [string, string]]),
  ];
}

export function OpenElsewhere({ file }: { file: FileAddress }) {
  const host = useRow(hosts, file.hostId);
  const absolute = `${file.root}/${file.path}`;
  const ssh = host?.local ? (LOOPBACK.includes(location.hostname) ? "" : location.hostname) : (host?.name ?? "");
  const links = linksTo(absolute, ssh);
  useCommands(
    links.map(([name, url]) => ({
      title: `Open in ${name}`,
      group: "Editor",
      icon: ExternalLink,
      run: () => open(url, "_self"),
    })),
  );
  return (
    <>
      <CopyButton text={absolute} label="Copy the path" />
      <Menu align="end" trigger={<IconButton icon={ExternalLink} label="Open in your own editor" />}>
        <MenuLabel>{ssh ? `Open over SSH to ${ssh} in` : "Open in"}</MenuLabel>
        {links.map(([name, url]) => (
          <DropdownMenu.Item key={name} className="menu-item" asChild>
            <a href={url}>{name}</a>
          </DropdownMenu.Item>
        ))}
      </Menu>
    </>
  );
}
