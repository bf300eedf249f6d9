import { ExternalLink } from "lucide-react";
import { DropdownMenu } from "radix-ui";
import type { FileAddress } from "@/projects/drafts";
import { useEditorLinks } from "@/projects/editors";
import { useCommands } from "@/shell/commands";
import { IconButton } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { Menu, MenuLabel } from "@/ui/Menu";

export function OpenElsewhere({ file }: { file: FileAddress }) {
  const absolute = `${file.root}/${file.path}`;
  const { ssh, links } = useEditorLinks(file.hostId, absolute, "file");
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
