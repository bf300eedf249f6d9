import { FileText } from "lucide-react";
import { Button } from "@/ui/Button";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { List, ListRow } from "@/ui/List";

interface Props {
  name: string;
  paths: string[];
  onPick: (path: string) => void;
}

export default function WhichFile({ name, paths, onPick }: Props) {
  function pick(path: string) {
    closeDialog();
    onPick(path);
  }
  return (
    <Dialog title={`Which ${name}?`} description="The project has more than one.">
      <List label="Files" scrolls>
        {paths.map((path) => (
          <ListRow
            key={path}
            icon={<FileText />}
            title={<span title={path}>{path}</span>}
            actions={
              <Button aria-label={`Open ${path}`} onClick={() => pick(path)}>
                Open
              </Button>
            }
          />
        ))}
      </List>
    </Dialog>
  );
}
