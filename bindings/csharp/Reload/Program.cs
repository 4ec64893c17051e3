// Does on Mono what Unity's editor does when a script changes: it unloads a game that has disposed of nothing, and
// loads it again. Afterwards it waits for a line, so that the daemon can be asked who is left.
//
//     Reload MESH_ADDRESS CLIENTS_ADDRESS SECRET

using System;
using System.Threading;
using Quadmesh;

if (AppDomain.CurrentDomain.IsDefaultAppDomain())
{
    for (int round = 0; round < 3; round++)
    {
        AppDomain game = AppDomain.CreateDomain("game");
        game.ExecuteAssembly(Environment.GetCommandLineArgs()[0], args);
        AppDomain.Unload(game);
    }
    Console.WriteLine("unloaded");
    Console.ReadLine();
    return;
}

// The name is taken for as long as the node of an earlier round lives.
Node node = Node.Connect(new NodeOptions("editor"), args[0], args[2]);
Client client = Client.ConnectAsAdmin(args[1], args[2]);
while (node.NextStep(TimeSpan.FromSeconds(1)) is null)
{
}
// Both are left in the middle of a frame.
while (client.Lock() is { Session: { State: not SessionState.Joined } } connection)
{
    connection.Dispose();
    Thread.Sleep(10);
}
