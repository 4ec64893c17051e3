// Runs one scenario, against the daemon that tests/bindings has started for it:
//
//     Tests SCENARIO MESH_ADDRESS CLIENTS_ADDRESS SECRET [KEY...]

using System;
using Tests;

using var rig = new Rig(args[1], args[2], args[3]);
Action scenario = args[0] switch
{
    "specimen" => () => Specimen.Run(rig, args[4..]),
    "tour" => new Tour(rig).Run,
    "misuse" => new Misuse(rig).Run,
    _ => throw new ArgumentException($"There is no scenario {args[0]}."),
};
scenario();
