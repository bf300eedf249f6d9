import { useIsOperator } from "@/api/device";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Page } from "@/ui/Page";
import { Segments } from "@/ui/Segments";
import { Devices } from "./Devices";
import { Forges } from "./Forges";
import { General } from "./General";
import { Grants } from "./Grants";
import { Harnesses } from "./Harnesses";
import { Hosts } from "./Hosts";
import { Notifications } from "./Notifications";
import { Plugins } from "./Plugins";
import { SECTIONS, type SectionName } from "./sections";

const BODIES = {
  general: General,
  harnesses: Harnesses,
  hosts: Hosts,
  forges: Forges,
  grants: Grants,
  notifications: Notifications,
  plugins: Plugins,
  devices: Devices,
};

export default function Settings({ params: { section = "" } }: PanelProps) {
  const { setParams } = usePanel();
  const operator = useIsOperator();
  const shown = operator && Object.hasOwn(SECTIONS, section) ? (section as SectionName) : "general";
  const Body = BODIES[shown];
  return (
    <Page>
      <header className="row wrap">
        <h2 className="page-title">Settings</h2>
        {operator && (
          <div style={{ marginLeft: "auto" }}>
            <Segments label="Section" value={shown} choices={SECTIONS} onChange={(section) => setParams({ section })} />
          </div>
        )}
      </header>
      <Body />
    </Page>
  );
}
