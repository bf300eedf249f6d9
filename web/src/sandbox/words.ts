import { SandboxLevel } from "@proto/sandbox_pb";

export const LEVELS = [
  {
    level: SandboxLevel.FILES,
    name: "Files",
    meaning:
      "It writes only its folder, its own state and package caches. It reads all but secrets, and has the network.",
  },
  {
    level: SandboxLevel.NETWORK,
    name: "Files and network",
    meaning: "The same for files. It reaches only its model, Truss and the hosts that you allow.",
  },
  { level: SandboxLevel.OFF, name: "Off", meaning: "It can do whatever you can, with your keys and logins." },
];

export const wordsFor = (level: SandboxLevel) => LEVELS.find((each) => each.level === level);
