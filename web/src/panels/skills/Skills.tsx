import { type Skill, SkillState } from "@proto/skill_pb";
import { Copy, Plus, Sparkles, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { allPages } from "@/api/reading";
import { inTrash, MoveButtons, Standing } from "@/insight/moving";
import { OnFolder, openAt, type Place, skillService } from "@/insight/OnFolder";
import { shortPath } from "@/lib/format";
import { hasWords } from "@/lib/matching";
import { Unread } from "@/projects/states";
import { useLive } from "@/projects/useLive";
import type { PanelProps } from "@/shell/panel";
import { IconButton } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Input } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { MenuItem } from "@/ui/Menu";
import { Page, Section } from "@/ui/Page";
import { Empty } from "@/ui/Status";
import { SkillDialog } from "./SkillDialog";

export default function Skills({ params }: PanelProps) {
  return (
    <OnFolder params={params} what="the skills">
      {(place) => <Shelves place={place} />}
    </OnFolder>
  );
}

function Shelves({ place }: { place: Place }) {
  const { hostId, folder } = place;
  const [query, setQuery] = useState("");
  const live = useLive(hostId, `${hostId}:${folder}`, (signal) =>
    allPages((page) => skillService.listSkills({ hostId, folder, ...page }, { signal })),
  );
  if (!live.value) return <Unread what="the skills" live={live} />;
  const { harnesses } = live.value[0];
  const skills = live.value
    .flatMap((page) => page.skills)
    .filter((skill) => hasWords(`${skill.name} ${skill.description}`, query));
  const trashed = inTrash(skills);
  const rows = (shown: Skill[]) =>
    shown.map((skill) => (
      <SkillRow key={skill.harness + skill.path} skill={skill} place={place} harnesses={harnesses} />
    ));
  if (harnesses.length === 0) return <Empty icon={Sparkles} title="No harness here takes skills" />;
  return (
    <Page>
      <Input
        type="search"
        aria-label="Filter the skills"
        placeholder="Filter"
        value={query}
        onChange={(event) => setQuery(event.target.value)}
      />
      {harnesses.map((harness) => {
        const own = skills.filter((skill) => skill.harness === harness && skill.state !== SkillState.TRASHED);
        const create = () => showDialog(<SkillDialog place={place} harnesses={harnesses} harness={harness} />);
        return (
          <Section
            key={harness}
            title={harness}
            description={own.length === 0 && (query ? "None matches." : "It has no skills yet.")}
            actions={<IconButton icon={Plus} label={`New skill for ${harness}`} onClick={create} />}
          >
            {own.length > 0 && <List label={`Skills of ${harness}`}>{rows(own)}</List>}
          </Section>
        );
      })}
      {trashed.length > 0 && (
        <Section title="Trash" description="Each stays in a .trash folder beside the skills until you delete that.">
          <List label="Trash">{rows(trashed)}</List>
        </Section>
      )}
    </Page>
  );
}

function SkillRow({ skill, place, harnesses }: { skill: Skill; place: Place; harnesses: string[] }) {
  const { name, path, state, problem } = skill;
  const move = (state: SkillState) =>
    skillService.moveSkill({ hostId: place.hostId, folder: place.folder, path, state });
  const copy = () =>
    showDialog(
      <SkillDialog
        place={place}
        harnesses={harnesses}
        harness={harnesses.find((other) => other !== skill.harness) ?? skill.harness}
        source={skill}
      />,
    );
  const enabled = state === SkillState.ENABLED;
  return (
    <ListRow
      icon={problem ? <TriangleAlert className="orange" /> : <Sparkles className={enabled ? "purple" : "faint"} />}
      title={
        <>
          <button
            type="button"
            title={`Open ${shortPath(path, { home: place.home })}`}
            onClick={() => openAt(place, skill.file)}
          >
            {name}
          </button>{" "}
          <Standing of={skill} about={skill.project ? "project" : "user"} />
        </>
      }
      detail={problem ? <span className="orange">{problem}</span> : skill.description}
      actions={
        <MoveButtons name={name} of={skill} move={move}>
          <MenuItem icon={Copy} onSelect={copy}>
            Copy to a harness…
          </MenuItem>
        </MoveButtons>
      }
    />
  );
}
