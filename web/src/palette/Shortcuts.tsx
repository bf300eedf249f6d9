import { shortcutLabel } from "@/lib/keys";
import { allCommands } from "@/shell/commands";
import { Dialog } from "@/ui/Dialog";
import { byGroup } from "./ranking";

export default function Shortcuts() {
  return (
    <Dialog title="Keyboard shortcuts" description="With those of the panel that is active now." wide>
      <div className="shortcuts">
        {byGroup(allCommands().filter((command) => command.shortcut)).map(([group, commands]) => (
          <section key={group}>
            <h3>{group}</h3>
            <dl>
              {commands.map(({ title, shortcut = "" }) => (
                <div key={title} className="row">
                  <dt>{title}</dt>
                  <dd className="end">
                    <kbd>{shortcutLabel(shortcut)}</kbd>
                  </dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
    </Dialog>
  );
}
